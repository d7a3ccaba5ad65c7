-- A plain Redis client, for looking at what the library stored without going through it.
local socket = require("socket")

local function read(connection)
  local line = assert(connection:receive("*l"))
  local kind, rest = line:sub(1, 1), line:sub(2)
  if kind == "-" then error(rest, 0) end
  if kind == "+" then return rest end
  local number = tonumber(rest)
  if kind == ":" then return number end
  if number < 0 then return false end
  if kind == "$" then return assert(connection:receive(number + 2)):sub(1, -3) end
  local items = {}
  for index = 1, number do
    items[index] = read(connection)
  end
  return items
end

local function ask(connection, ...)
  local parts = { "*" .. select("#", ...) .. "\r\n" }
  for _, word in ipairs({ ... }) do
    parts[#parts + 1] = "$" .. #tostring(word) .. "\r\n" .. word .. "\r\n"
  end
  assert(connection:send(table.concat(parts)))
  return read(connection)
end

-- Connects for each command, so that it is never among the clients that a spec counts or cuts.
return function(server, ...)
  local connection = assert(socket.connect(server.host, server.port))
  if server.config and server.config.password then ask(connection, "AUTH", server.config.password) end
  local ok, reply = pcall(ask, connection, ...)
  connection:close()
  if not ok then error(reply, 2) end
  return reply
end
