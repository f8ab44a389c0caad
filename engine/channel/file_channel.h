#pragma once

#include "engine/channel/channel.h"
#include "engine/channel/log.h"

namespace millrace::channel {

ChannelType file_channel_type();

/// A file channel on any disk. Ignores `setup.options`.
std::unique_ptr<Channel> open_file_channel(const Setup& setup, std::unique_ptr<Directory> directory,
                                           const LogLimits& limits);

}  // namespace millrace::channel
