"""Search C and Kn: `keras-lfm tune`, with a short search on the sample if given no arguments.

python tuning/search.py
python tuning/search.py semeval14-restaurants --out models/tuned --method bayesian
"""

import sys

from keras_lfm.cli.main import main

DEMO = ["sample", "--out", "models/tuned", "--trials", "5", "--finalists", "1", "--seeds", "2"]

if __name__ == "__main__":
    sys.exit(main(["tune", *(sys.argv[1:] or DEMO)]))
