from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from benchmarks.export_parity import AWKWARD, Group, compare_savedmodel
from keras_lfm.common.classes import CLASSES
from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.export import savedmodel as exporter
from keras_lfm.export.savedmodel import WARMUP_FILE, predict_ragged
from keras_lfm.metrics import decide
from keras_lfm.text.padding import MAX_BATCH_TOKENS

TEXTS = [
    "The pizza was tasty and our waiter was rude!",
    "",
    "👍🏽",
    "we came on monday " * 1249 + "the soup was burnt",
    "The CAFE\u0301 CRÈME was bland",
]


@pytest.fixture(scope="module")
def signatures(savedmodel):
    return tf.saved_model.load(str(savedmodel)).signatures


def serve(signatures, texts):
    outputs = signatures["serving_default"](text=tf.constant(texts, tf.string))
    return {name: tensor.numpy() for name, tensor in outputs.items()}


def test_text_in_and_named_aspects_out(classifier, signatures):
    outputs = serve(signatures, TEXTS)
    np.testing.assert_allclose(outputs["probabilities"], classifier.predict_proba(TEXTS), atol=1e-5)
    verdicts = [
        {name.decode(): label.decode() for name, label in zip(*row, strict=True) if label != b"nil"}
        for row in zip(outputs["aspects"], outputs["labels"], strict=True)
    ]
    assert verdicts == classifier.predict(TEXTS)
    assert verdicts[0] == {"food": "positive", "service": "negative"}


def test_the_signatures_declare_their_shapes(signatures):
    for name in ("serving_default", "token_ids"):
        outputs = signatures[name].structured_outputs
        assert {key: spec.shape.as_list() for key, spec in outputs.items()} == {
            "probabilities": [None, 2, 4],
            "labels": [None, 2],
            "aspects": [None, 2],
        }
    assert signatures["tokenize"].structured_outputs["ids"].shape.as_list() == [None, None]


def test_all_loaders_agree_where_only_tensorflow_can_be_imported(classifier, savedmodel):
    right = Group.of("right", [*AWKWARD, TEXTS[0].encode()], classifier)
    wrong = Group("wrong", right.texts, right.ids[::-1], right.probabilities[::-1])
    results = compare_savedmodel(savedmodel, [right, wrong])
    assert [result.passed for result in results] == [True] * 3 + [False] * 3
    assert all(result.other_ids and result.difference > 0.1 for result in results[3:])


@pytest.mark.parametrize("texts", [[], [b""], [b"tasty \xff\xfe pizza\xc3"]])
def test_no_texts_empty_texts_and_invalid_utf8_get_answers(classifier, signatures, texts):
    outputs = serve(signatures, texts)
    expected = classifier.predict_proba([text.decode(errors="replace") for text in texts])
    np.testing.assert_allclose(outputs["probabilities"], expected, atol=1e-5, strict=True)
    assert outputs["labels"].shape == outputs["aspects"].shape == (len(texts), 2)


def test_a_text_at_the_limit_is_read_to_its_end(classifier, signatures):
    text = "the soup was burnt".rjust(MAX_TEXT_CHARACTERS, "\u3000")
    outputs = serve(signatures, [text])
    np.testing.assert_allclose(
        outputs["probabilities"], classifier.predict_proba([text.strip()]), atol=1e-5
    )


@pytest.mark.parametrize("unit", ["é".encode(), b"\x80" * 4])
def test_a_text_past_the_limit_is_refused(signatures, unit):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"200,000 characters.*index:\] \[1\]"):
        serve(signatures, [b"fine", unit * (MAX_TEXT_CHARACTERS + 1)])


@pytest.mark.parametrize("ids", [[[5, 0, 7, 0], [0, 0, 0, 0], [9, 8, 7, 6]], [[], []]])
def test_token_ids_are_read_as_keras_reads_them(classifier, signatures, ids):
    ids = np.array(ids, np.int32)
    probabilities = signatures["token_ids"](ids=tf.constant(ids))["probabilities"]
    np.testing.assert_allclose(probabilities, classifier.model(ids), atol=1e-5)


def test_token_ids_take_an_empty_batch(signatures):
    assert signatures["token_ids"](ids=tf.zeros((0, 0), tf.int32))["labels"].shape == (0, 2)


def test_an_id_outside_the_vocabulary_is_refused(classifier, signatures):
    for wrong in (-1, classifier.tokenizer.size):
        with pytest.raises(tf.errors.InvalidArgumentError, match="Token ids must be from 0 to"):
            signatures["token_ids"](ids=tf.constant([[2, wrong]]))


@pytest.mark.parametrize("for_complaints", [None, (0.15, 0.25, 0.3, 0.0, 1.0)])
def test_labels_follow_decide_at_thresholds_and_ties(for_complaints):
    rows = [[0.5, 0.125, 0.25, 0.125], [0.25] * 4, [0.7, 0, 0.15, 0.15], [1, 0, 0, 0]]
    thresholds = (0.0, 0.3, 0.5, 0.75, 1.0)
    probabilities = np.repeat(np.array(rows, np.float32)[:, None], len(thresholds), axis=1)
    metadata = SimpleNamespace(
        aspects=tuple("abcde"), thresholds=thresholds, complaint_thresholds=for_complaints
    )
    labels = exporter._outputs(tf.constant(probabilities), metadata)["labels"].numpy()
    expected = decide(probabilities, thresholds, for_complaints)
    assert labels.tolist() == np.array(CLASSES, bytes)[expected].tolist()
    assert labels[0, 2] == (b"nil" if for_complaints else b"negative")


def test_a_long_text_does_not_widen_its_neighbours():
    shapes = []

    def first_id(ids, training):
        shapes.append(tuple(ids.shape))
        return tf.cast(ids[:, :1], tf.float32)

    first_id.output_shape = (None, 1)
    lengths = [5] * 300 + [40_000, 1000] + [9] * 300
    ids = tf.RaggedTensor.from_row_lengths(np.repeat(np.arange(len(lengths)), lengths), lengths)
    assert predict_ragged(first_id, ids)[:, 0].numpy().tolist() == list(range(len(lengths)))
    assert shapes[:2] == [(1, 40_000), (1, 1000)]
    assert all(length <= 9 and rows * length <= MAX_BATCH_TOKENS for rows, length in shapes[2:])


def test_the_graph_needs_no_python_xla_or_other_library(savedmodel):
    (graph,) = SavedModel.FromString((savedmodel / "saved_model.pb").read_bytes()).meta_graphs
    functions = graph.graph_def.library.function
    nodes = [*graph.graph_def.node, *(node for function in functions for node in function.node_def)]
    ops = {node.op for node in nodes}
    assert "UnicodeDecode" in ops
    assert not [op for op in ops if "PyFunc" in op or "Xla" in op or not hasattr(tf.raw_ops, op)]
    for part in (*nodes, *functions):
        assert "_XlaMustCompile" not in part.attr or not part.attr["_XlaMustCompile"].b


def test_the_warmup_request_is_a_prediction_log_that_runs(savedmodel, signatures):
    def field(message, *numbers):
        for number in numbers:
            fields = UnknownFieldSet(Empty.FromString(message))
            (message,) = (found.data for found in fields if found.field_number == number)
        return message

    (record,) = tf.data.TFRecordDataset(str(savedmodel / WARMUP_FILE)).as_numpy_iterator()
    request = field(record, 6, 1)
    texts = tf.make_ndarray(TensorProto.FromString(field(request, 2, 2)))
    signature = signatures[field(request, 1, 3).decode()]
    assert signature(**{field(request, 2, 1).decode(): texts})["labels"].shape == (2, 2)
