plugins: [a.so]
config: {tick: 1s, size: 2, my.hosts: [a, b], metrics_consumers: log}
spouts:
  in: {type: numbers, config: {max_pending: 2}}
bolts:
  a: {type: extend, from: [in, b], add: {x: 1}, also: [p, q]}
  b: {type: extend, from: {component: a, grouping: custom, custom: mine}}
  c: {type: batch, from: b, config: {debug: true}}
