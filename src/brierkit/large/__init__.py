"""Input too large for memory, partitioned by question on disk or on a cluster.

A *chunk* is a range of one file. A *partition* holds all the rows of some questions. A *fragment*
is the rows that one group of chunks gives to one partition.

pipeline            the driver: start here
sampling            the chunks to read, and the columns' roles from a sample of them
steps               chunks -> fragments -> partitions, each a `Forecasts`
summary             partitions -> the `Forecasts` of the whole
chunks              files split into chunks, and the check that they do not change
columnar, parquet   chunks of Parquet and Arrow files
weights             how much memory an input would take, in rows of the usual width
stored              what disk and cluster have in common
disk, cluster       the two places where partitions are kept
scratch             temporary folders, and their removal
"""
