"""Predictions without Keras: the fast scorer, big files and Spark.

Importing this package imports none of its modules, since each has heavy imports of its own.
"""
