"""Input too large for memory, dealt by question into parts on disk or on a cluster.

weights             how much memory an input would take, in rows of the usual width
pieces              files cut into stretches that can be read apart
columnar, parquet   stretches of Parquet and Arrow files
unchanged           the check that no file changed between its stretches
survey              the pieces to make, and the columns' roles from a sample of each
evidence            the rows that show units and the order of dates
reading             pieces -> parts, each a `Forecasts` of whole questions
labels              options that all questions share, held once
disk, cluster       where the parts lie
scratch             temporary folders, and their removal
"""
