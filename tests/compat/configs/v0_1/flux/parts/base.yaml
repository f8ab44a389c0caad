config:
  topology.message.timeout.secs: 5
bolts:
  - {id: log, className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt}
