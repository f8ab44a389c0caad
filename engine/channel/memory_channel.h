#pragma once

#include "engine/channel/channel.h"

namespace millrace::channel {

ChannelType memory_channel_type();

}  // namespace millrace::channel
