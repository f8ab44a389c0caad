# Copies lines through a log on disk. Killed at any moment and started again with the same
# command, it loses none of them; it may write some twice.
# millrace run durable-copy.yaml --set input=book.txt --set output=copy.txt --set data=state
name: durable-copy

spouts:
  lines:
    type: lines
    path: ${input}
    rate: ${rate:-0}      # lines a second; 0 is unlimited

channels:
  journal:
    type: file
    from: lines
    dir: ${data}

bolts:
  out:
    type: write
    from: journal
    path: ${output}
    format: raw
