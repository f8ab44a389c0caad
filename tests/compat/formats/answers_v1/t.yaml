# It has something for each figure: state, a link, a channel, errors, a count and a gauge.
name: t
workers: ${workers:-1}
state: {dir: state, interval: 200ms}
spouts:
  in: {type: generate, fields: {n: sequence}, rate: 20}
  door: {type: netcat, address: "127.0.0.1:0"}
channels:
  queue: {type: memory, from: door}
bolts:
  picky: {type: filter, from: in, where: "n % 8 > 0 or n < nil", parallelism: 2}
  out: {type: count, from: picky, by: [n]}
  drop: {type: discard, from: queue}
