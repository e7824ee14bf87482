"""Count the opinions in a file of reviews, one a line, on Spark.

python examples/spark.py models/example reviews.txt     # on this machine
spark-submit --master yarn examples/spark.py models/example hdfs:///reviews --out hdfs:///scored
"""

import argparse

import keras_lfm
from keras_lfm.extras import require
from keras_lfm.spark import add_predictions


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("model", help="a saved classifier, as examples/train.py writes one")
    parser.add_argument("reviews", help="a text file, or a folder of them")
    parser.add_argument("--out", help="also write every review with its predictions, as Parquet")
    args = parser.parse_args()

    require("pyspark", extra="spark")
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.appName("keras-lfm").getOrCreate()
    scored = add_predictions(spark.read.text(args.reviews), args.model, text_column="value")
    if args.out:
        scored.write.parquet(args.out)
        scored = spark.read.parquet(args.out)

    # A single pass, since every action on `scored` would score the reviews again.
    opinions = scored.drop("value").unpivot([], None, "aspect", "polarity").dropna()
    opinions.groupBy("aspect", "polarity").count().orderBy("aspect", "polarity").show(1000, False)


if __name__ == "__main__":
    try:
        main()
    except keras_lfm.Error as error:
        raise SystemExit(error) from None
