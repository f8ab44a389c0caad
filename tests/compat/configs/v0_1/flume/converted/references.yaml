name: a1
nodes:
  local: {pinned: false}
spouts:
  r:
    type: seq
channels:
  c:
    type: memory
    tuple_capacity: 100000
    capacity: 13421772B
    from: r.f4
bolts:
  r.env:
    type: static
    value: ${env:COMPAT_WORD}
    from: {component: r, grouping: forward}
  r.sys:
    type: static
    value: north
    from: {component: r.env, grouping: forward}
  r.bare:
    type: static
    value: north
    from: {component: r.sys, grouping: forward}
  r.key:
    type: static
    value: west
    from: {component: r.bare, grouping: forward}
  r.fallback:
    type: static
    value: none
    from: {component: r.key, grouping: forward}
  r.date:
    type: static
    value: day
    from: {component: r.fallback, grouping: forward}
  r.f1:
    type: static
    value: ${env:COMPAT_WORD}
    from: {component: r.date, grouping: forward}
  r.f2:
    type: static
    value: ${env:COMPAT_WORD}
    from: {component: r.f1, grouping: forward}
  r.f3:
    type: static
    value: ${word}
    from: {component: r.f2, grouping: forward}
  r.f4:
    type: static
    value: ${word_2}
    from: {component: r.f3, grouping: forward}
  k:
    type: discard
    from: {component: c, grouping: forward}
