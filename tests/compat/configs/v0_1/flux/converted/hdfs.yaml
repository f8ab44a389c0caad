name: hdfs
config:
  max_pending: 32768
spouts:
  words:
    type: generate
    fields:
      word: choice(nathan, mike, jackson, golda, bertels)
    rate: 10
bolts:
  store:
    type: hdfs
    file_type: stream
    delimiter: "|"
    suffix: .csv
    in_use_suffix: ""
    roll_interval: 0s
    roll_size: 0B
    roll_count: 0
    fields: [word]
    terminator: ;
    append_newline: false
    final_dir: /done
    path: webhdfs://127.0.0.1:9870/words
    prefix: part-store
    kerberos_principal: storm@EXAMPLE.COM
    kerberos_keytab: storm.keytab
    from: words
  by-kb:
    type: hdfs
    file_type: stream
    delimiter: ","
    suffix: .txt
    in_use_suffix: ""
    roll_interval: 0s
    roll_size: 2048B
    roll_count: 0
    path: webhdfs://127.0.0.1:9870/storm
    prefix: by-kb
    kerberos_principal: storm@EXAMPLE.COM
    kerberos_keytab: storm.keytab
    from: words
  by-mb:
    type: hdfs
    file_type: stream
    delimiter: ","
    suffix: .txt
    in_use_suffix: ""
    roll_interval: 0s
    roll_size: 2097152B
    roll_count: 0
    path: webhdfs://127.0.0.1:9870/storm
    prefix: by-mb
    kerberos_principal: storm@EXAMPLE.COM
    kerberos_keytab: storm.keytab
    from: words
  by-gb:
    type: hdfs
    file_type: stream
    delimiter: ","
    suffix: .txt
    in_use_suffix: ""
    roll_interval: 0s
    roll_size: 2147483648B
    roll_count: 0
    path: webhdfs://127.0.0.1:9870/storm
    prefix: by-gb
    kerberos_principal: storm@EXAMPLE.COM
    kerberos_keytab: storm.keytab
    from: words
  by-tb:
    type: hdfs
    file_type: stream
    delimiter: ","
    suffix: .txt
    in_use_suffix: ""
    roll_interval: 0s
    roll_size: 2199023255552B
    roll_count: 0
    path: webhdfs://127.0.0.1:9870/storm
    prefix: by-tb
    kerberos_principal: storm@EXAMPLE.COM
    kerberos_keytab: storm.keytab
    from: words
  by-seconds:
    type: hdfs
    file_type: stream
    delimiter: ","
    suffix: .txt
    in_use_suffix: ""
    roll_interval: 2s
    roll_size: 0B
    roll_count: 0
    path: webhdfs://127.0.0.1:9870/storm
    prefix: by-seconds
    kerberos_principal: storm@EXAMPLE.COM
    kerberos_keytab: storm.keytab
    from: words
  by-minutes:
    type: hdfs
    file_type: stream
    delimiter: ","
    suffix: .txt
    in_use_suffix: ""
    roll_interval: 120s
    roll_size: 0B
    roll_count: 0
    path: webhdfs://127.0.0.1:9870/storm
    prefix: by-minutes
    kerberos_principal: storm@EXAMPLE.COM
    kerberos_keytab: storm.keytab
    from: words
  by-hours:
    type: hdfs
    file_type: stream
    delimiter: ","
    suffix: .txt
    in_use_suffix: ""
    roll_interval: 7200s
    roll_size: 0B
    roll_count: 0
    path: webhdfs://127.0.0.1:9870/storm
    prefix: by-hours
    kerberos_principal: storm@EXAMPLE.COM
    kerberos_keytab: storm.keytab
    from: words
  by-days:
    type: hdfs
    file_type: stream
    delimiter: ","
    suffix: .txt
    in_use_suffix: ""
    roll_interval: 172800s
    roll_size: 0B
    roll_count: 0
    path: webhdfs://127.0.0.1:9870/storm
    prefix: by-days
    kerberos_principal: storm@EXAMPLE.COM
    kerberos_keytab: storm.keytab
    from: words
