#pragma once

namespace millrace::components {

/// Of a simdjson::error_code. Later releases have one of their own for an integer over 64 bits.
template <typename Code>
bool is_bad_number(Code error) {
  if constexpr (requires { Code::BIGINT_ERROR; }) {
    if (error == Code::BIGINT_ERROR) return true;
  }
  return error == Code::NUMBER_ERROR;
}

}  // namespace millrace::components
