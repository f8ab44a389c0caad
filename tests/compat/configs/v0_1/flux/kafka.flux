# Each class and method of Kafka's spout and bolt.
# Flags: --map com.example.Translator=key,value --map com.example.Deserializer=none
name: kafka

config:
  topology.acker.executors: 0
  topology.enable.message.timeouts: false
  topic: fallback

components:
  - id: pattern
    className: java.util.regex.Pattern
    factory: compile
    factoryArgs: ["log.*"]
  - id: translator
    className: org.apache.storm.kafka.spout.DefaultRecordTranslator
  - id: own
    className: com.example.Translator
  - id: pause
    className: org.apache.storm.kafka.spout.KafkaSpoutRetryExponentialBackoff$TimeInterval
    factory: seconds
    factoryArgs: [1]
  - id: retry
    className: org.apache.storm.kafka.spout.KafkaSpoutRetryExponentialBackoff
    constructorArgs: [{ref: pause}, {ref: pause}, 3, {ref: pause}]
  - id: linked
    className: java.util.LinkedHashMap
    configMethods:
      - {name: put, args: [fetch.min.bytes, "2"]}
  - id: sorted
    className: java.util.TreeMap
    configMethods:
      - {name: put, args: [group.id, sorted]}
  - id: builder1
    className: org.apache.storm.kafka.spout.KafkaSpoutConfig$Builder
    constructorArgs: ["127.0.0.1:9092", [a, b]]
    configMethods:
      - {name: setProp, args: [{ref: linked}]}
      - {name: setProp, args: [key.deserializer, org.apache.kafka.common.serialization.StringDeserializer]}
      - {name: setProp, args: [value.deserializer, org.apache.kafka.common.serialization.ByteArrayDeserializer]}
      - {name: setGroupId, args: [readers]}
      - {name: setFirstPollOffsetStrategy, args: [UNCOMMITTED_LATEST]}
      - {name: setRecordTranslator, args: [{ref: translator}]}
      - {name: setProcessingGuarantee, args: [AT_MOST_ONCE]}
      - {name: setPartitionRefreshPeriodMs, args: [5000]}
      - {name: setOffsetCommitPeriodMs, args: [1000]}
      - {name: setMaxUncommittedOffsets, args: [1000]}
      - {name: setPollTimeoutMs, args: [100]}
      - {name: setRetry, args: [{ref: retry}]}
      - {name: setEmitNullTuples, args: [true]}
      - {name: setTupleTrackingEnforced, args: [true]}
      - {name: setMetricsTimeBucketSizeInSecs, args: [30]}
  - id: builder2
    className: org.apache.storm.kafka.spout.KafkaSpoutConfig
    factory: builder
    factoryArgs: ["127.0.0.1:9092", {ref: pattern}]
    configMethods:
      - {name: setProp, args: [{ref: sorted}]}
      - {name: setProp, args: [value.deserializer, com.example.Deserializer]}
      - {name: setFirstPollOffsetStrategy, args: [UNCOMMITTED_EARLIEST]}
      - {name: setRecordTranslator, args: [{ref: own}]}
      - {name: setProcessingGuarantee, args: [AT_LEAST_ONCE]}
  - id: builder3
    className: org.apache.storm.kafka.spout.KafkaSpoutConfig$Builder
    constructorArgs: ["127.0.0.1:9092", [c]]
    configMethods:
      - {name: setProp, args: [{client.id: compat}]}
      - {name: setProcessingGuarantee, args: [NO_GUARANTEE]}
  - id: config1
    className: org.apache.storm.kafka.spout.KafkaSpoutConfig
    constructorArgs: [{ref: builder1}]
  - id: config2
    className: org.apache.storm.kafka.spout.KafkaSpoutConfig
    constructorArgs: [{ref: builder2}]
  - id: config3
    className: org.apache.storm.kafka.spout.KafkaSpoutConfig
    constructorArgs: [{ref: builder3}]
  - id: producer
    className: java.util.Properties
    configMethods:
      - {name: setProperty, args: [bootstrap.servers, "127.0.0.1:9092"]}
      - {name: put, args: [acks, all]}
      - {name: put, args: [value.serializer, org.apache.kafka.common.serialization.StringSerializer]}
  - id: fixed
    className: org.apache.storm.kafka.bolt.selector.DefaultTopicSelector
    constructorArgs: [out]
  - id: named
    className: org.apache.storm.kafka.bolt.selector.FieldNameTopicSelector
    constructorArgs: [topic, out]
  - id: indexed
    className: org.apache.storm.kafka.bolt.selector.FieldIndexTopicSelector
    constructorArgs: [0, out]
  - id: mapper1
    className: org.apache.storm.kafka.bolt.mapper.FieldNameBasedTupleToKafkaMapper
    constructorArgs: [key, value]
  - id: mapper2
    className: org.apache.storm.kafka.bolt.mapper.FieldNameBasedTupleToKafkaMapper
    configMethods:
      - {name: setBoltKeyField, args: [topic]}
      - {name: setBoltMessageField, args: [value]}

spouts:
  - id: in1
    className: org.apache.storm.kafka.spout.KafkaSpout
    constructorArgs: [{ref: config1}]
  - id: in2
    className: org.apache.storm.kafka.spout.KafkaSpout
    constructorArgs: [{ref: config2}]
  - id: in3
    className: org.apache.storm.kafka.spout.KafkaSpout
    constructorArgs: [{ref: config3}]

bolts:
  - id: out1
    className: org.apache.storm.kafka.bolt.KafkaBolt
    configMethods:
      - {name: withProducerProperties, args: [{ref: producer}]}
      - {name: withTopicSelector, args: [{ref: fixed}]}
      - {name: withTupleToKafkaMapper, args: [{ref: mapper1}]}
      - {name: setAsync, args: [false]}
      - {name: setFireAndForget, args: [false]}
  - id: out2
    className: org.apache.storm.kafka.bolt.KafkaBolt
    configMethods:
      - {name: withProducerProperties, args: [{ref: producer}]}
      - {name: withTopicSelector, args: [{ref: named}]}
      - {name: withTupleToKafkaMapper, args: [{ref: mapper2}]}
  - id: out3
    className: org.apache.storm.kafka.bolt.KafkaBolt
    configMethods:
      - {name: withProducerProperties, args: [{ref: producer}]}
      - {name: withTopicSelector, args: [{ref: indexed}]}
      - {name: withTupleToKafkaMapper, args: [{ref: mapper1}]}
  - id: out4
    className: org.apache.storm.kafka.bolt.KafkaBolt
    configMethods:
      - {name: withProducerProperties, args: [{ref: producer}]}
      - {name: withTopicSelector, args: [plain]}
      - {name: withTupleToKafkaMapper, args: [{ref: mapper1}]}
  - id: out5
    className: org.apache.storm.kafka.bolt.KafkaBolt
    configMethods:
      - {name: withProducerProperties, args: [{ref: producer}]}
      - {name: withTupleToKafkaMapper, args: [{ref: mapper1}]}

streams:
  - {from: in2, to: out1, grouping: {type: SHUFFLE}}
  - {from: in1, to: out2, grouping: {type: SHUFFLE}}
  - {from: in3, to: out3, grouping: {type: SHUFFLE}}
  - {from: in1, to: out4, grouping: {type: SHUFFLE}}
  - {from: in1, to: out5, grouping: {type: SHUFFLE}}
