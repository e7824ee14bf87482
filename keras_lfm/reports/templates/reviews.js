// The list of reviews: its filters, and the links from the figures. Users' text is only ever text.
const { reviews, aspects, classes, themes, aspectOfTheme, groups, periods, rowWord, ratingName } =
  JSON.parse(document.getElementById("data").textContent);
const [section, form, count, list, more] =
  ["reviews", "filters", "count", "list", "more"].map(id => document.getElementById(id));
const AT_FIRST = 5, AT_ONCE = 30;
const field = name => form.elements[name];
let matches = [];

for (const review of reviews) {
  review.searched = review.text.toLowerCase();
  review.opinions = review.opinions.map(([aspect, polarity, theme, clarity, start, end]) => (
    { aspect: aspects[aspect], polarity: classes[polarity], theme: themes[theme], clarity, start, end }
  ));
}

function offer(name, values) {
  field(name).replaceChildren(new Option("any", ""), ...values.map(value => new Option(value, value)));
  field(name).parentElement.hidden = !values.length;
}

function offerThemes() {
  offer("theme", themes.filter((_, i) => aspectOfTheme[i] === field("aspect").value));
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function quote({ review, opinions }) {
  // Offsets count code points, as Python does.
  const letters = [...review.text], part = (start, end) => letters.slice(start, end).join("");
  const text = element("div", "text");
  text.dir = "auto";
  let done = 0;
  for (const { start, end, polarity } of [...opinions].sort((a, b) => a.start - b.start)) {
    if (end <= done) continue;
    text.append(part(done, start), element("mark", polarity, part(Math.max(start, done), end)));
    done = end;
  }
  text.append(part(done));
  const facts = [
    `${rowWord} ${review.row}`,
    review.date,
    ...review.groups ?? [],
    "rating" in review && `${ratingName}: ${review.rating}`,
    ...review.opinions.map(({ aspect, polarity }) => `${aspect}: ${polarity}`),
  ];
  return element("blockquote", "", text, element("small", "", facts.filter(Boolean).join(" · ")));
}

function showMore(number) {
  list.append(...matches.slice(list.children.length, list.children.length + number).map(quote));
  more.hidden = list.children.length === matches.length;
}

function filter(number = AT_ONCE) {
  const { search, group, since, until, ...ofOpinions } = Object.fromEntries(new FormData(form));
  const wanted = Object.entries(ofOpinions).filter(([, value]) => value);
  const words = search.toLowerCase().split(/\s+/);
  matches = [];
  for (const review of reviews) {
    const opinions = review.opinions.filter(each => wanted.every(([key, value]) => each[key] === value));
    // The names of periods sort as the periods do.
    const isInTime = (!since || review.period >= since) && (!until || review.period <= until);
    const isWanted = (opinions.length || !wanted.length) && (!group || review.groups.includes(group));
    if (isWanted && isInTime && words.every(word => review.searched.includes(word))) {
      matches.push({ review, opinions, clarity: Math.max(0, ...opinions.map(each => each.clarity)) });
    }
  }
  if (wanted.length) matches.sort((a, b) => b.clarity - a.clarity);
  count.textContent = matches.length.toLocaleString("en");
  list.replaceChildren();
  showMore(number);
}

function show(filters) {
  for (const name of ["search", "aspect", "polarity", "theme", "group", "since", "until"]) {
    if (name === "theme") offerThemes();
    field(name).value = filters[name] ?? "";
  }
}

offer("aspect", aspects);
offer("group", groups);
offer("since", periods);
offer("until", periods);
show({ polarity: "negative" });
filter(AT_FIRST);
form.hidden = count.parentElement.hidden = false;

form.addEventListener("submit", event => event.preventDefault());
form.addEventListener("input", event => {
  if (event.target === field("aspect")) offerThemes();
  filter();
});
more.addEventListener("click", () => showMore(AT_ONCE));
document.addEventListener("click", event => {
  const link = event.target.closest("[data-show]");
  if (!link) return;
  show(JSON.parse(link.dataset.show));
  filter();
  // In a notebook's frame, "#reviews" would lead to the notebook's own address.
  if (location.protocol === "about:") {
    event.preventDefault();
    section.scrollIntoView();
  }
});
