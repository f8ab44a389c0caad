config:
  topology.max.spout.pending: 200
