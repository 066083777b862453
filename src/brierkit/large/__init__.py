"""Input too large for memory, dealt by question into parts on disk or on a cluster.

pieces      files cut into stretches that can be read apart
reading     pieces -> parts, each a `Forecasts` of whole questions
disk, cluster   where the parts lie
"""
