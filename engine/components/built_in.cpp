#include "engine/components/built_in.h"

#include "engine/components/aggregates/count.h"
#include "engine/components/files/lines.h"
#include "engine/components/files/write.h"
#include "engine/components/flow/discard.h"
#include "engine/components/flow/log.h"
#include "engine/components/generate/generate.h"
#include "engine/components/lua/filter.h"
#include "engine/components/lua/map.h"
#include "engine/components/packets/pack.h"
#include "engine/components/packets/pcap.h"
#include "engine/components/packets/udp_sink.h"
#include "engine/components/packets/udp_spout.h"
#include "engine/components/packets/unpack.h"
#include "engine/components/records/csv.h"
#include "engine/components/records/jsonl.h"
#include "engine/components/sockets/tcp.h"
#include "engine/components/text/parse.h"
#include "engine/components/text/split.h"
#include "engine/components/windows/dedupe.h"
#include "engine/components/windows/join.h"
#include "engine/components/windows/top.h"
#include "engine/components/windows/window.h"

namespace millrace::components {

std::vector<ComponentType> built_in_components() {
  return {lines_component(), csv_component(),       jsonl_component(),   generate_component(),
          tcp_component(),   udp_spout_component(), pcap_component(),    split_component(),
          count_component(), write_component(),     discard_component(), filter_component(),
          map_component(),   parse_component(),     log_component(),     window_component(),
          top_component(),   join_component(),      dedupe_component(),  unpack_component(),
          pack_component(),  udp_sink_component()};
}

}  // namespace millrace::components
