# A plug-in's own type crosses from one process to another. From the repository's root:
# build/millrace run examples/plugin/shop.yaml
name: shop

plugins:
  - ${plugin:-../../build/examples/plugin/shop.so}

config:
  serializers: [order]
  shop.orders: ${orders:-10}

nodes:
  front: {transport: dpdk}
  back: {transport: dpdk}

spouts:
  orders:
    type: orders
    node: front

bolts:
  bills:
    type: bill
    from: orders
    node: back
  out:
    type: write
    from: bills
    path: "-"
    format: tsv
