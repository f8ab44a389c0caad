# Each key of a file and of its config, each method of a shell component, and each grouping.
# Flags: --filter parts/filter.properties --env-filter --set tick=2
includes:
  - {file: parts/base.yaml, resource: false, override: false}
  - {file: /parts/override.yaml, resource: true, override: true}

config:
  topology.name: ${name}
  topology.workers: 2
  topology.message.timeout.secs: 45
  topology.max.spout.pending: 100
  topology.max.task.parallelism: 3
  topology.tasks: 2
  topology.debug: true
  topology.tick.tuple.freq.secs: ${tick}
  supervisor.worker.timeout.secs: 20
  topology.environment: {WORD: "${ENV-COMPAT_WORD}", FIRST: "${list[0]}"}
  topology.multilang.serializer: org.apache.storm.multilang.JsonSerializer
  topology.kryo.register: [java.util.ArrayList]
  topology.skip.missing.kryo.registrations: true
  topology.fall.back.on.java.serialization: false
  topology.builtin.metrics.bucket.size.secs: 30
  topology.metrics.consumer.register:
    - class: org.apache.storm.metric.LoggingMetricsConsumer

workerHooks:
  - {id: hook, className: org.apache.storm.hooks.BaseWorkerHook}

components:
  - id: variables
    className: java.util.HashMap
    configMethods: [{name: put, args: [MODE, test]}]

spouts:
  - id: in
    className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout
    constructorArgs: [[cat]]
    configMethods:
      - {name: setDefaultStream, args: [[word]]}
      - {name: setNamedStream, args: [aimed, [word]]}
      - {name: setEnv, args: [{ref: variables}]}
      - {name: changeChildCWD, args: [false]}
      - {name: addComponentConfig, args: [topology.max.spout.pending, 10]}
      - {name: addComponentConfig, args: [topology.subprocess.timeout.secs, 5]}
    onHeapMemoryLoad: 128
    offHeapMemoryLoad: 64
    cpuLoad: 50
  - id: old
    className: backtype.storm.testing.TestWordSpout
    constructorArgs: [false]

bolts:
  - id: child
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs: [[cat]]
    properties:
      - {name: defaultStream, value: [word]}
      - {name: env, ref: variables}
    configMethods:
      - {name: addComponentConfig, args: [topology.debug, false]}
      - {name: addComponentConfig, args: [topology.tick.tuple.freq.secs, 7]}
      - {name: addComponentConfig, args: [topology.tasks, 9]}
      - {name: addComponentConfig, args: [topology.max.task.parallelism, 5]}
  - {id: second, className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt, parallelism: 8, numTasks: 8}

streams:
  - {name: aimed, from: in, to: child, grouping: {type: DIRECT, streamId: aimed}}
  - {from: old, to: child, grouping: {type: NONE}}
  - from: in
    to: log
    grouping: {type: CUSTOM, customClass: {className: org.apache.storm.grouping.ShuffleGrouping}}
  - from: old
    to: log
    grouping: {type: CUSTOM, customClass: {className: org.apache.storm.grouping.LoadAwareShuffleGrouping}}
  - from: child
    to: log
    grouping: {type: CUSTOM, customClass: {className: org.apache.storm.testing.NGrouping, constructorArgs: [1]}}
  - from: child
    to: second
    grouping: {type: CUSTOM, customClass: {className: org.apache.storm.grouping.PartialKeyGrouping}}
