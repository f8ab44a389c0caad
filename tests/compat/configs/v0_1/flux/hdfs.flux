# Each class and method of the HDFS bolt.
name: hdfs

config:
  hdfs.kerberos.principal: storm@EXAMPLE.COM
  hdfs.keytab.file: storm.keytab

components:
  - id: fields
    className: org.apache.storm.tuple.Fields
    constructorArgs: [[word]]
  - id: names
    className: org.apache.storm.hdfs.bolt.format.DefaultFileNameFormat
    configMethods:
      - {name: withPath, args: [/words]}
      - {name: withPrefix, args: [part-]}
      - {name: withExtension, args: [.csv]}
  - id: records
    className: org.apache.storm.hdfs.bolt.format.DelimitedRecordFormat
    configMethods:
      - {name: withFields, args: [{ref: fields}]}
      - {name: withFieldDelimiter, args: ["|"]}
      - {name: withRecordDelimiter, args: [";"]}
  - id: sync
    className: org.apache.storm.hdfs.bolt.sync.CountSyncPolicy
    constructorArgs: [100]
  - id: move
    className: org.apache.storm.hdfs.common.rotation.MoveFileAction
    configMethods:
      - {name: toDestination, args: [/done]}
  - id: never
    className: org.apache.storm.hdfs.bolt.rotation.NoRotationPolicy
  - id: kb
    className: org.apache.storm.hdfs.bolt.rotation.FileSizeRotationPolicy
    constructorArgs: [2, KB]
  - id: mb
    className: org.apache.storm.hdfs.bolt.rotation.FileSizeRotationPolicy
    constructorArgs: [2, MB]
  - id: gb
    className: org.apache.storm.hdfs.bolt.rotation.FileSizeRotationPolicy
    constructorArgs: [2, GB]
  - id: tb
    className: org.apache.storm.hdfs.bolt.rotation.FileSizeRotationPolicy
    constructorArgs: [2, TB]
  - id: seconds
    className: org.apache.storm.hdfs.bolt.rotation.TimedRotationPolicy
    constructorArgs: [2, SECONDS]
  - id: minutes
    className: org.apache.storm.hdfs.bolt.rotation.TimedRotationPolicy
    constructorArgs: [2, MINUTES]
  - id: hours
    className: org.apache.storm.hdfs.bolt.rotation.TimedRotationPolicy
    constructorArgs: [2, HOURS]
  - id: days
    className: org.apache.storm.hdfs.bolt.rotation.TimedRotationPolicy
    constructorArgs: [2, DAYS]

spouts:
  - id: words
    className: org.apache.storm.testing.TestWordSpout

bolts:
  - id: store
    className: org.apache.storm.hdfs.bolt.HdfsBolt
    configMethods:
      - {name: withFsUrl, args: ["webhdfs://127.0.0.1:9870"]}
      - {name: withConfigKey, args: [hdfs.config]}
      - {name: withFileNameFormat, args: [{ref: names}]}
      - {name: withRecordFormat, args: [{ref: records}]}
      - {name: withRotationPolicy, args: [{ref: never}]}
      - {name: addRotationAction, args: [{ref: move}]}
      - {name: withSyncPolicy, args: [{ref: sync}]}
      - {name: withTickTupleIntervalSeconds, args: [5]}
      - {name: withRetryCount, args: [3]}
      - {name: withMaxOpenFiles, args: [10]}
  - id: by-kb
    className: org.apache.storm.hdfs.bolt.HdfsBolt
    configMethods:
      - {name: withFsUrl, args: ["webhdfs://127.0.0.1:9870"]}
      - {name: withRotationPolicy, args: [{ref: kb}]}
  - id: by-mb
    className: org.apache.storm.hdfs.bolt.HdfsBolt
    configMethods:
      - {name: withFsUrl, args: ["webhdfs://127.0.0.1:9870"]}
      - {name: withRotationPolicy, args: [{ref: mb}]}
  - id: by-gb
    className: org.apache.storm.hdfs.bolt.HdfsBolt
    configMethods:
      - {name: withFsUrl, args: ["webhdfs://127.0.0.1:9870"]}
      - {name: withRotationPolicy, args: [{ref: gb}]}
  - id: by-tb
    className: org.apache.storm.hdfs.bolt.HdfsBolt
    configMethods:
      - {name: withFsUrl, args: ["webhdfs://127.0.0.1:9870"]}
      - {name: withRotationPolicy, args: [{ref: tb}]}
  - id: by-seconds
    className: org.apache.storm.hdfs.bolt.HdfsBolt
    configMethods:
      - {name: withFsUrl, args: ["webhdfs://127.0.0.1:9870"]}
      - {name: withRotationPolicy, args: [{ref: seconds}]}
  - id: by-minutes
    className: org.apache.storm.hdfs.bolt.HdfsBolt
    configMethods:
      - {name: withFsUrl, args: ["webhdfs://127.0.0.1:9870"]}
      - {name: withRotationPolicy, args: [{ref: minutes}]}
  - id: by-hours
    className: org.apache.storm.hdfs.bolt.HdfsBolt
    configMethods:
      - {name: withFsUrl, args: ["webhdfs://127.0.0.1:9870"]}
      - {name: withRotationPolicy, args: [{ref: hours}]}
  - id: by-days
    className: org.apache.storm.hdfs.bolt.HdfsBolt
    configMethods:
      - {name: withFsUrl, args: ["webhdfs://127.0.0.1:9870"]}
      - {name: withRotationPolicy, args: [{ref: days}]}

streams:
  - {from: words, to: store, grouping: {type: SHUFFLE}}
  - {from: words, to: by-kb, grouping: {type: SHUFFLE}}
  - {from: words, to: by-mb, grouping: {type: SHUFFLE}}
  - {from: words, to: by-gb, grouping: {type: SHUFFLE}}
  - {from: words, to: by-tb, grouping: {type: SHUFFLE}}
  - {from: words, to: by-seconds, grouping: {type: SHUFFLE}}
  - {from: words, to: by-minutes, grouping: {type: SHUFFLE}}
  - {from: words, to: by-hours, grouping: {type: SHUFFLE}}
  - {from: words, to: by-days, grouping: {type: SHUFFLE}}
