#include "engine/components/lua/prelude.h"

namespace millrace::components::lua {

// This code may be compiled, and then no hook interrupts it: each loop either calls `enforce` or is
// bounded by the number of arguments. Its locals keep it safe from scripts that replace globals.
constexpr std::string_view kPrelude = R"lua(
local allowed, enforce, write_line = ...
local error, select, unpack, pairs = error, select, unpack, pairs
local type, pcall, tostring, tonumber = type, pcall, tostring, tonumber
local format, concat, sort = string.format, table.concat, table.sort
local match, gmatch, gsub = string.match, string.gmatch, string.gsub
local int, float, unbox = int, float, unbox
local G, WIDE = _G, 2^53

-- Compiled code can read a wrong value from `...` after a call into C, so functions that take it
-- are interpreted. Users' compiled code has none.
do
  local util, chunk = require("jit.util"), debug.getinfo(1, "f").func
  jit.off(chunk)
  for index = 1, util.funcinfo(chunk).gcconsts do
    local inner = util.funck(chunk, -index)
    if type(inner) == "proto" and util.funcinfo(inner).isvararg then jit.off(inner) end
  end
end

local function keep(library, names)
  local kept = {}
  for name in gmatch(names, "%S+") do kept[name] = true end
  for name in pairs(library) do
    if not kept[name] then library[name] = nil end
  end
end

local function unless_stopped(ok, ...)
  if not ok then enforce() end
  return ok, ...
end
function G.pcall(...) return unless_stopped(pcall(...)) end

-- A real handler would run inside the hook that raised the error, where nothing could stop it.
local function handled(handler, ok, ...)
  if ok then return true, ... end
  enforce()
  return false, (select(2, unless_stopped(pcall(handler, ...))))
end
function G.xpcall(action, handler, ...) return handled(handler, pcall(action, ...)) end

function G.type(value)
  local name = type(value)
  return name == "cdata" and "number" or name
end

local function text_of(value)
  if type(value) == "number" and value % 1 == 0 and value > -WIDE and value < WIDE then
    return format("%d", value)
  end
  return (tostring(value))
end
G.tostring = text_of

function G.tonumber(value, base)
  if type(value) == "cdata" then return value end
  local number = tonumber(value, base)
  if number and (number >= WIDE or number <= -WIDE) and type(value) == "string" then
    if base and base ~= 10 or match(value, "^%s*[-+]?0[xX]") then
      error("tonumber() would round " .. value, 2)
    end
    if match(value, "^%s*[-+]?%d+%s*$") then return (int(value)) end
  end
  return number
end

function G.print(...)
  local parts = {...}
  for i = 1, select("#", ...) do parts[i] = text_of(parts[i]) end
  write_line(concat(parts, "\t"))
end

local function plain(number)
  if type(number) ~= "cdata" then return number end
  return unbox(number) or error(tostring(number) .. " would be rounded; use float() to allow it", 3)
end

for name in gmatch("acos asin atan cos cosh deg exp frexp log10 modf rad sin sinh sqrt tan tanh",
                   "%S+") do
  local original = math[name]
  math[name] = function(x) return original(plain(x)) end
end
for name in gmatch("atan2 fmod ldexp pow", "%S+") do
  local original = math[name]
  math[name] = function(x, y) return original(plain(x), plain(y)) end
end
local abs, floor, ceil, log = math.abs, math.floor, math.ceil, math.log
function math.log(x, base) return base and log(plain(x), plain(base)) or log(plain(x)) end
local function is_wide(number) return type(number) == "cdata" and not unbox(number) end
function math.floor(x) return is_wide(x) and x or floor(plain(x)) end
function math.ceil(x) return is_wide(x) and x or ceil(plain(x)) end
function math.abs(x)
  if type(x) ~= "cdata" then return (abs(x)) end
  return x < 0 and -x or x
end
local function greatest(best, ...)
  if select("#", ...) == 0 then return best + 0 end
  local other = ... + 0
  return greatest(other > best + 0 and other or best, select(2, ...))
end
local function least(best, ...)
  if select("#", ...) == 0 then return best + 0 end
  local other = ... + 0
  return least(other < best + 0 and other or best, select(2, ...))
end
math.max, math.min = greatest, least

local function format_exactly(template, ...)
  local values, index = {...}, 0
  template = gsub(template, "%%([-+ #%d.]*)(.)", function(flags, conversion)
    if conversion == "%" then return end
    index = index + 1
    local value = values[index]
    if conversion == "s" then
      values[index] = text_of(value)
    elseif is_wide(value) and match(conversion, "[di]") then
      local digits, width = tostring(value), tonumber(match(flags, "^0(%d%d?)$"))
      if width then
        local sign, rest = match(digits, "(-?)(.*)")
        digits = sign .. gsub(format("%" .. width - #sign .. "s", rest), " ", "0")
      elseif not match(flags, "^%-?%d*$") then
        error("%" .. flags .. conversion .. " cannot format " .. digits, 0)
      end
      values[index] = digits
      return "%" .. flags .. "s"
    else
      values[index] = plain(value)
    end
  end)
  return (format(template, unpack(values, 1, select("#", ...))))
end
local function needs_care(value, ...)
  local kind = type(value)
  if kind == "cdata" or kind == "number" and abs(value) >= 1e14 then return true end
  return select("#", ...) > 0 and needs_care(...)
end
function string.format(template, ...)
  if needs_care(...) then return format_exactly(template, ...) end
  return (format(template, ...))
end

function table.insert(list, ...)
  local last = #list
  if select("#", ...) == 1 then
    list[last + 1] = ...
    return
  end
  local position, value = ...
  if position < 1 or position > last + 1 or position % 1 ~= 0 then
    error("table.insert: position out of bounds", 2)
  end
  for i = last, position, -1 do
    list[i + 1] = list[i]
    if i % 4096 == 0 then enforce() end
  end
  list[position] = value
end

function table.remove(list, position)
  local last = #list
  position = position or last
  if position < 1 or position > last then return end
  local removed = list[position]
  for i = position, last - 1 do
    list[i] = list[i + 1]
    if i % 4096 == 0 then enforce() end
  end
  list[last] = nil
  return removed
end

local sorts = 0  -- In progress. Each takes C stack, which LuaJIT does not watch.
function table.sort(list, is_before)
  if sorts == 32 then error("calls of table.sort are nested too deeply", 2) end
  sorts = sorts + 1
  local ok, problem = pcall(sort, list, function(left, right)
    enforce()
    if is_before then return (is_before(left, right)) end
    return left < right
  end)
  sorts = sorts - 1
  if not ok then error(problem, 0) end
end
table.unpack = unpack

keep(string, "byte char find format gmatch gsub len lower match rep reverse sub upper")
keep(table, "concat insert remove sort unpack")
keep(os, "clock date difftime time" .. (allowed.files and " remove rename tmpname" or "")
         .. (allowed.process and " execute getenv" or ""))
keep(io, (allowed.files and "lines open tmpfile type" or "") .. (allowed.process and " popen" or ""))
keep(G, [[_G assert error ipairs next pairs pcall print select tonumber tostring type unpack xpcall
          bit math os string table int float idiv imul as_bytes as_list as_map as_set]]
        .. ((allowed.files or allowed.process) and " io" or ""))
)lua";

std::string_view prelude() { return kPrelude; }

}  // namespace millrace::components::lua
