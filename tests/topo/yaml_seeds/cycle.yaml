spouts:
  n: {type: numbers}
bolts:
  a: &pass {type: pass, from: [n, b]}
  b: {<<: *pass, from: {component: r, stream: aimed, grouping: direct}}
  r: {type: route, from: a}
  t: {type: tune, from: a, flag: yes, ratio: 0.5, every: 250us, room: 4KiB, field: line}
