# What is carried out with a warning.
name: two words

components:
  - id: builder1
    className: org.apache.storm.kafka.spout.KafkaSpoutConfig$Builder
    constructorArgs: ["127.0.0.1:9092", [a]]
    configMethods:
      - {name: setFirstPollOffsetStrategy, args: [EARLIEST]}
  - id: config1
    className: org.apache.storm.kafka.spout.KafkaSpoutConfig
    constructorArgs: [{ref: builder1}]
  - id: builder2
    className: org.apache.storm.kafka.spout.KafkaSpoutConfig$Builder
    constructorArgs: ["127.0.0.1:9092", [a]]
    configMethods:
      - {name: setFirstPollOffsetStrategy, args: [LATEST]}
  - id: config2
    className: org.apache.storm.kafka.spout.KafkaSpoutConfig
    constructorArgs: [{ref: builder2}]

spouts:
  - id: in1
    className: org.apache.storm.kafka.spout.KafkaSpout
    constructorArgs: [{ref: config1}]
  - id: in2
    className: org.apache.storm.kafka.spout.KafkaSpout
    constructorArgs: [{ref: config2}]

bolts:
  - id: log
    className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt
  - id: unfed
    className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt
  - id: store
    className: org.apache.storm.hdfs.bolt.HdfsBolt
    configMethods:
      - {name: withFsUrl, args: ["hdfs://127.0.0.1:8020"]}

streams:
  - {from: in1, to: log, grouping: {type: SHUFFLE}}
  - {from: in2, to: log, grouping: {type: SHUFFLE}}
  - {from: in1, to: store, grouping: {type: SHUFFLE}}
