-- A loopback relay that runs the library's scripts itself, in Lua 5.4 as Dragonfly does, on a real Redis.
-- Usage: lua5.4 lua54_scripts.lua REDIS_PORT. It prints its own port.
local socket = require("socket")

local redis = assert(socket.connect("127.0.0.1", arg[1]))
local listener = assert(socket.bind("127.0.0.1", 0))
print((select(2, listener:getsockname())))
io.stdout:flush()

-- Replies and values convert as they do in Redis's scripts.
local function read(connection)
  local line = connection:receive("*l")
  if not line then return nil end
  local kind, rest = line:sub(1, 1), line:sub(2)
  if kind == "-" or kind == "+" then return { [kind == "-" and "err" or "ok"] = rest } end
  local number = math.tointeger(tonumber(rest))
  if kind == ":" or number < 0 then return kind == ":" and number end
  if kind == "$" then return connection:receive(number + 2):sub(1, -3) end
  local items = {}
  for index = 1, number do
    items[index] = read(connection)
  end
  return items
end

local function encode(value)
  if not value then return "$-1\r\n" end
  if type(value) == "number" then return (":%d\r\n"):format(math.floor(value)) end
  if type(value) == "string" then return "$" .. #value .. "\r\n" .. value .. "\r\n" end
  if value.err or value.ok then return (value.err and "-" .. value.err or "+" .. value.ok) .. "\r\n" end
  local parts = {}
  for index, item in ipairs(value) do
    parts[index] = encode(item)
  end
  return "*" .. #parts .. "\r\n" .. table.concat(parts)
end

local function ask(words)
  for index, word in ipairs(words) do
    if type(word) == "number" then words[index] = ("%.17g"):format(word) end
  end
  assert(redis:send(encode(words)))
  return read(redis)
end

-- As much of MessagePack as arguments use, by first byte: how to read a number, or the length of what follows.
local NUMBERS = {
  [0xcc] = "I1",
  [0xcd] = "I2",
  [0xce] = "I4",
  [0xcf] = "i8",
  [0xd0] = "i1",
  [0xd1] = "i2",
  [0xd2] = "i4",
  [0xd3] = "i8",
}
local TEXTS, LISTS = { [0xd9] = "s1", [0xda] = "s2", [0xdb] = "s4" }, { [0xdc] = "I2", [0xdd] = "I4" }

local function decode(bytes, at)
  local first, length = bytes:byte(at), nil
  at = at + 1
  if first < 0x80 or first >= 0xe0 then return string.unpack("i1", bytes, at - 1) end
  if first == 0xc2 or first == 0xc3 then return first == 0xc3, at end
  if NUMBERS[first] or TEXTS[first] then return string.unpack(">" .. (NUMBERS[first] or TEXTS[first]), bytes, at) end
  if first >= 0xa0 and first < 0xc0 then return string.unpack("c" .. first - 0xa0, bytes, at) end
  if LISTS[first] then
    length, at = string.unpack(">" .. LISTS[first], bytes, at)
  end
  local is_record, items = first < 0x90, {}
  for place = 1, length or assert(first < 0xa0) and first % 16 do
    local key = place
    if is_record then
      key, at = decode(bytes, at)
    end
    items[key], at = decode(bytes, at)
  end
  return items, at
end

local function decode_all(bytes, at)
  if at > #bytes then return end
  local value, next_at = decode(bytes, at)
  return value, decode_all(bytes, next_at)
end

-- In Redis's `struct`, "c0" is a text of any length.
local function pack(format, ...)
  local values, count = { ... }, 0
  local function sized(item)
    count = count + 1
    return item == "c0" and "c" .. #values[count] or item
  end
  return string.pack((format:gsub("%a%d*", sized)), ...)
end

local packed_replies = {}
local environment = setmetatable({
  unpack = table.unpack,
  redis = {
    sha1hex = function(text) return ask({ "EVAL", "return redis.sha1hex(ARGV[1])", "0", text }) end,
    call = function(...)
      local reply = ask({ ... })
      return type(reply) == "table" and reply.err and error(reply.err) or reply
    end,
  },
  struct = {
    pack = pack,
    unpack = function(format, ...) return string.unpack((format:gsub("Bc0", "s1"):gsub("I4c0", "s4")), ...) end,
  },
  cmsgpack = {
    pack = function(reply)
      packed_replies[#packed_replies + 1] = reply
      return "reply " .. #packed_replies
    end,
    unpack = function(bytes)
      local number = bytes:match("^reply (%d+)$")
      if number then return packed_replies[tonumber(number)] end
      return decode_all(bytes, 1)
    end,
  },
}, { __index = _G })

local scripts = {}

local function answer(words)
  if words[1] == "EVALSHA" then
    local key_count = tonumber(words[3])
    environment.KEYS = table.move(words, 4, 3 + key_count, 1, {})
    environment.ARGV = table.move(words, 4 + key_count, #words, 1, {})
    local ok, reply = pcall(scripts[words[2]])
    return ok and reply or not ok and { err = "ERR " .. reply }
  end
  local reply = ask(words)
  if words[1] == "SCRIPT" then scripts[reply] = assert(load(words[3], "=script", "t", environment)) end
  return reply
end

local watched, stop_at = { listener }, os.time() + 300

local function place_of(connection)
  for place, other in ipairs(watched) do
    if other == connection then return place end
  end
end

while os.time() < stop_at do
  for _, ready in ipairs((socket.select(watched, nil, 1))) do
    if ready == listener then
      watched[#watched + 1] = listener:accept()
      watched[#watched]:setoption("tcp-nodelay", true)
    else
      local words = read(ready)
      if words then
        ready:send(encode(answer(words)))
      else
        ready:close()
        table.remove(watched, place_of(ready))
      end
    end
  end
end
