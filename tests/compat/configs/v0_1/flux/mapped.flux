# Classes that are mapped, their arguments, and each method of a windowed bolt.
# Flags: --map 'com.example.Totals={type: window, compute: {n: count()}}'
# Flags: --map 'com.example.Clock={type: generate, fields: {at: sequence}}' --map com.example.Audit=discard
# Flags: --map com.example.Spread=shuffle --map com.example.Hook=none --map com.example.Decorator=none
# Flags: --map com.example.Price=none --map com.example.Consumer=none
name: mapped

config:
  topology.auto.task.hooks: [com.example.Hook]
  topology.kryo.decorators: [com.example.Decorator]
  topology.kryo.register: [{com.example.Price: com.example.PriceSerializer}]
  topology.metrics.consumer.register: [{class: com.example.Consumer}]
  shop.currency: EUR
  limit: 5

components:
  - id: ten
    className: org.apache.storm.topology.base.BaseWindowedBolt$Count
    constructorArgs: [10]
  - id: five
    className: org.apache.storm.topology.base.BaseWindowedBolt$Count
    factory: of
    factoryArgs: [5]
  - id: nanos
    className: org.apache.storm.topology.base.BaseWindowedBolt$Duration
    constructorArgs: [2000000000, NANOSECONDS]
  - id: micros
    className: org.apache.storm.topology.base.BaseWindowedBolt$Duration
    constructorArgs: [3000000, MICROSECONDS]
  - id: millis
    className: org.apache.storm.topology.base.BaseWindowedBolt$Duration
    constructorArgs: [4000, MILLISECONDS]
  - id: of
    className: org.apache.storm.topology.base.BaseWindowedBolt$Duration
    factory: of
    factoryArgs: [500]
  - id: seconds
    className: org.apache.storm.topology.base.BaseWindowedBolt$Duration
    factory: seconds
    factoryArgs: [2]
  - id: minutes
    className: org.apache.storm.topology.base.BaseWindowedBolt$Duration
    factory: minutes
    factoryArgs: [2]
  - id: hours
    className: org.apache.storm.topology.base.BaseWindowedBolt$Duration
    factory: hours
    factoryArgs: [2]
  - id: days
    className: org.apache.storm.topology.base.BaseWindowedBolt$Duration
    factory: days
    factoryArgs: [2]
  - id: rule
    className: com.example.Rule
    factory: named
    factoryArgs: [strict]
    configMethods:
      - {name: withLevel, args: [2]}

spouts:
  - id: clock
    className: com.example.Clock

bolts:
  - id: counted
    className: com.example.Totals
    configMethods:
      - {name: withWindow, args: [{ref: ten}, {ref: five}]}
  - id: each
    className: com.example.Totals
    configMethods:
      - {name: withWindow, args: [{ref: ten}]}
  - id: timed
    className: com.example.Totals
    configMethods:
      - {name: withTumblingWindow, args: [{ref: minutes}]}
      - {name: withTimestampField, args: [at]}
      - {name: withLag, args: [{ref: seconds}]}
      - {name: withLateTupleStream, args: [tardy]}
      - {name: withWatermarkInterval, args: [{ref: of}]}
  - id: long
    className: com.example.Totals
    configMethods:
      - {name: withWindow, args: [{ref: days}, {ref: hours}]}
  - id: short
    className: com.example.Totals
    configMethods:
      - {name: withWindow, args: [{ref: millis}, {ref: nanos}]}
  - id: shorter
    className: com.example.Totals
    configMethods:
      - {name: withWindow, args: [{ref: micros}, {ref: of}]}
  - id: audit
    className: com.example.Audit
    factory: create
    factoryArgs: [7, {ref: rule}, {reflist: [rule, ten]}]
    configMethods:
      - {name: withLimit, args: [1]}
      - {name: withLimit, args: [2, 3]}
    properties: [{name: size, value: 4}]
  - id: log
    className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt

streams:
  - {from: clock, to: counted, grouping: {type: SHUFFLE}}
  - {from: clock, to: each, grouping: {type: SHUFFLE}}
  - {from: clock, to: timed, grouping: {type: SHUFFLE}}
  - {from: clock, to: long, grouping: {type: SHUFFLE}}
  - {from: clock, to: short, grouping: {type: SHUFFLE}}
  - {from: clock, to: shorter, grouping: {type: SHUFFLE}}
  - {from: timed, to: log, grouping: {type: SHUFFLE, streamId: tardy}}
  - {from: clock, to: audit, grouping: {type: CUSTOM, customClass: {className: com.example.Spread}}}
