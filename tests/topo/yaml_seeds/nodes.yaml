name: ${name:-seed}
guarantee: at-most-once
config: {message_timeout: 1.5s, max_pending: 1_000}
nodes:
  a: {device: x, address: "10.0.0.1:7400", cores: "0-1,4", idle: spin}
  b: {device: y, address: "10.0.0.2:7400", transport: dpdk}
spouts:
  in: {type: lines, path: "$${a}${env:UNSET:-b}", parallelism: "${x}"}
channels:
  log: {type: file, from: in, dir: d}
bolts:
  count:
    type: count
    from: {component: log, grouping: fields, fields: [line]}
    by: [line]
    tasks: 4
    node: b
  out: {type: write, from: count, path: "-", cores: [1]}
