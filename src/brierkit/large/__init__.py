"""Input too large for memory, dealt by question into parts on disk or on a cluster.

pieces      files cut into stretches that can be read apart
survey      the pieces to make, and the columns' roles from a sample of each
evidence    the rows that show units and the order of dates
reading     pieces -> parts, each a `Forecasts` of whole questions
disk, cluster   where the parts lie
"""
