-- Throwaway Redis servers for specs. Each listens on a private loopback port and a Unix socket, keeps its files in
-- a temporary folder, and ends with the process that started it, however that ends. Failures here raise.
local proxy = require("shield.leaderboard.proxy")

local testing = {}

---@class shield.leaderboard.testing.Options
---@field server? string The binary. Default: `SHIELD_LEADERBOARD_REDIS_SERVER`, else `redis-server`.
---@field password? string
---@field settings? string[] Further lines of redis.conf.
---@field tls? { ca_file: string, cert_file: string, key_file: string } Also listen with TLS, on `tls_port`.

---@class shield.leaderboard.testing.Server
---@field host string
---@field port integer
---@field tls_port? integer
---@field socket string
---@field url string
---@field config table Pass it to `shield.leaderboard.redis`.
---@field dir string
---@field pid integer
---@field package options shield.leaderboard.testing.Options
---@field package is_sentinel? boolean
---@field package is_stopped? boolean
---@field package keeper? file*
local Server = {}
Server.__index = Server

---@class shield.leaderboard.testing.Group
---@field servers shield.leaderboard.testing.Server[] Masters first.
---@field sentinels shield.leaderboard.testing.Server[]
---@field config table Pass it to `shield.leaderboard.redis`.
local Group = {}
Group.__index = Group

-- A server whose handle was collected would end.
local running = {} -- luacheck: ignore 241

---@param text string|number
---@return string
local function quote(text) return "'" .. tostring(text):gsub("'", "'\\''") .. "'" end

---@param command string
---@return string
local function output_of(command)
  local pipe = assert(io.popen(command .. " 2>&1"))
  local output = pipe:read("*a")
  pipe:close()
  return (output:gsub("%s+$", ""))
end

---@param path string
---@return string
local function contents(path)
  local file = io.open(path)
  if not file then return "" end
  local text = file:read("*a")
  file:close()
  return text
end

---@param what string
---@param condition fun(): any
---@return any
local function await(what, condition)
  local deadline = os.time() + 60
  while os.time() < deadline do
    local result = condition()
    if result then return result end
    os.execute("sleep 0.01")
  end
  error("shield.leaderboard.testing: timed out waiting for " .. what, 0)
end

---@param options shield.leaderboard.testing.Options
---@return string
local function binary(options)
  local chosen = options.server or os.getenv("SHIELD_LEADERBOARD_REDIS_SERVER")
  return chosen or "redis-server"
end

---Runs the server under a shell that kills it at the first line, or the end, of its input. Only "keep" saves the
---folder.
---@package
---@return boolean started
---@return string log
function Server:launch()
  local log, ended, pid = self.dir .. "/log", self.dir .. "/ended", self.dir .. "/pid"
  for _, path in ipairs({ log, ended, pid }) do
    os.remove(path)
  end
  self.keeper = assert(io.popen(
    table.concat({
      "trap '' INT; exec >/dev/null 2>&1; cd " .. quote(self.dir) .. " || exit",
      ("{ %s ./redis.conf %s >>log 2>&1 & echo $! >pid; wait $!; echo >ended; } </dev/null &"):format(
        quote(binary(self.options)),
        self.is_sentinel and "--sentinel" or ""
      ),
      "read order; [ -e ended ] || kill -9 $(cat pid); wait",
      '[ "$order" = keep ] || rm -rf ' .. quote(self.dir),
    }, "\n"),
    "w"
  ))
  running[self] = true
  local state = await("redis-server to start", function()
    local text = contents(log)
    self.pid = tonumber(contents(pid)) --[[@as integer]]
    if contents(ended) ~= "" then return "ended" end
    return self.pid and (text:find("[Rr]eady to accept") or text:find("Sentinel ID is")) and "ready"
  end)
  return state == "ready", contents(log)
end

---Ends the server and removes its files.
function Server:stop()
  -- By a second call, the folder may be another server's.
  if self.is_stopped then return end
  self.is_stopped = true
  self:kill()
  proxy.testing_urls[self.url] = nil
  os.execute("rm -rf " .. quote(self.dir))
end

---Ends the server as a crash would, and keeps its files for `restart`.
function Server:kill()
  if not self.keeper then return end
  self.keeper:write("keep\n")
  self.keeper:close()
  self.keeper, running[self] = nil, nil
end

---Starts the server again on the same port, killing it first if it runs.
function Server:restart()
  if self.is_stopped then
    error("shield.leaderboard.testing: stop removed the server's files; use kill for one that is to restart", 0)
  end
  self:kill()
  local started, log = self:launch()
  if not started then error("shield.leaderboard.testing: redis-server did not restart:\n" .. log, 0) end
end

---Freezes the server, so that it accepts connections and answers nothing.
function Server:pause() os.execute("kill -STOP " .. self.pid) end

function Server:resume() os.execute("kill -CONT " .. self.pid) end

---Runs one command through the server's own command-line client.
---@param ... string|number
---@return string output
function Server:cli(...)
  -- The one beside the server, or else on the PATH.
  local folder, client = binary(self.options):gsub("server$", "cli"):match("^(.-)([^/]*)$")
  local words =
    { folder == "" and "" or ("PATH=%s:$PATH"):format(quote(folder)), quote(client), "-s", quote(self.socket) }
  for _, word in ipairs({ ... }) do
    words[#words + 1] = quote(word)
  end
  local password = self.options.password
  return output_of((password and "REDISCLI_AUTH=" .. quote(password) .. " " or "") .. table.concat(words, " "))
end

---@param self shield.leaderboard.testing.Server
---@param more string[]
local function write_conf(self, more)
  local options = self.options
  local lines = { "bind 127.0.0.1", "port " .. self.port, ("unixsocket %q"):format(self.socket) }
  local function add(line, value) lines[#lines + 1] = value and ("%s %q"):format(line, value) or line end
  if not self.is_sentinel then add('save ""') end
  if options.password then
    add("requirepass", options.password)
    add("masterauth", options.password)
  end
  if options.tls then
    add("tls-port " .. self.tls_port)
    add("tls-ca-cert-file", options.tls.ca_file)
    add("tls-cert-file", options.tls.cert_file)
    add("tls-key-file", options.tls.key_file)
  end
  for _, line in ipairs(more) do
    add(line)
  end
  for _, line in ipairs(not self.is_sentinel and options.settings or {}) do
    add(line)
  end
  local file = assert(io.open(self.dir .. "/redis.conf", "w"))
  file:write(table.concat(lines, "\n"), "\n")
  file:close()
end

---A folder is named after the port, so that no other test takes it while its server is down.
---@return integer port The next one is free for TLS.
---@return string dir
local function reserve_port()
  local refusal
  for _ = 1, 100 do
    -- Below the ports that the system hands out, as is a Cluster's bus at 10000 more.
    local port = 11000 + tonumber(output_of("od -An -N2 -tu2 /dev/urandom")) % 5000 * 2
    -- Not under TMPDIR, whose path may be too long for a socket.
    local dir = "/tmp/shield-leaderboard." .. port
    refusal = output_of("mkdir -m 700 " .. dir)
    if refusal == "" then return port, dir end
  end
  error("shield.leaderboard.testing: " .. refusal, 0)
end

---@param options shield.leaderboard.testing.Options
---@param more string[]
---@param is_sentinel? boolean
---@return shield.leaderboard.testing.Server
local function start(options, more, is_sentinel)
  if package.config:sub(1, 1) ~= "/" then
    error(
      "shield.leaderboard.testing needs Unix; on Windows start Redis yourself, and give the binding testing = true",
      0
    )
  end
  local started, log
  for _ = 1, 20 do
    local port, dir = reserve_port()
    local self = setmetatable({
      host = "127.0.0.1",
      port = port,
      tls_port = options.tls and port + 1,
      dir = dir,
      socket = dir .. "/redis.sock",
      options = options,
      is_sentinel = is_sentinel,
    }, Server)
    local login = options.password
      and ":" .. options.password:gsub("%W", function(c) return ("%%%02X"):format(c:byte()) end) .. "@"
    self.url = ("redis://%s127.0.0.1:%d"):format(login or "", port)
    proxy.testing_urls[self.url] = true
    self.config = { host = self.host, port = port, password = options.password, testing = true }
    write_conf(self, more)
    started, log = self:launch()
    if started then return self end
    self:stop()
    if not log:find("already in use") then break end
  end
  error("shield.leaderboard.testing: cannot start " .. binary(options) .. ":\n" .. log, 0)
end

---@param options? shield.leaderboard.testing.Options
---@return shield.leaderboard.testing.Server
function testing.start(options) return start(options or {}, {}) end

function Group:stop()
  for _, server in ipairs(self.sentinels) do
    server:stop()
  end
  for _, server in ipairs(self.servers) do
    server:stop()
  end
end

---@param servers shield.leaderboard.testing.Server[]
---@return string[]
local function addresses(servers)
  local list = {}
  for index, server in ipairs(servers) do
    list[index] = server.host .. ":" .. server.port
  end
  return list
end

---@param first integer
---@param last integer
---@return integer ...
local function count_up(first, last)
  if first == last then return first end
  return first, count_up(first + 1, last)
end

---@param replica shield.leaderboard.testing.Server
local function await_link(replica)
  await("a replica to catch up", function() return replica:cli("INFO", "replication"):find("master_link_status:up") end)
end

---@class shield.leaderboard.testing.ClusterOptions: shield.leaderboard.testing.Options
---@field masters? integer Default 3.
---@field replicas? integer For each master. Default 0.

---@param options? shield.leaderboard.testing.ClusterOptions
---@return shield.leaderboard.testing.Group
function testing.start_cluster(options)
  options = options or {}
  local masters, servers = options.masters or 3, {}
  for index = 1, masters * (1 + (options.replicas or 0)) do
    local server = start(options, { "cluster-enabled yes", "cluster-node-timeout 1500", "repl-diskless-sync-delay 0" })
    servers[index] = server
    server:cli("CLUSTER", "SET-CONFIG-EPOCH", index)
    if index <= masters then
      local last = math.floor(index * 16384 / masters) - 1
      for slot = math.floor((index - 1) * 16384 / masters), last, 512 do
        server:cli("CLUSTER", "ADDSLOTS", count_up(slot, math.min(slot + 511, last)))
      end
    end
    -- With `tls-cluster`, the nodes know each other by their TLS ports.
    local is_tls = options.tls and server:cli("CONFIG", "GET", "tls-cluster"):find("yes")
    for earlier = 1, index - 1 do
      server:cli("CLUSTER", "MEET", "127.0.0.1", is_tls and servers[earlier].tls_port or servers[earlier].port)
    end
  end
  for index = masters + 1, #servers do
    local master = servers[(index - 1) % masters + 1]:cli("CLUSTER", "MYID")
    await(
      "a replica to meet its master",
      function() return servers[index]:cli("CLUSTER", "REPLICATE", master) == "OK" end
    )
  end
  for index, server in ipairs(servers) do
    if index > masters then await_link(server) end
    await("the cluster to agree", function()
      local _, replicas = server:cli("CLUSTER", "NODES"):gsub("slave", "")
      return replicas == #servers - masters and server:cli("CLUSTER", "INFO"):find("cluster_state:ok")
    end)
  end
  local config = { cluster = addresses(servers), password = options.password, testing = true }
  return setmetatable({ servers = servers, sentinels = {}, config = config }, Group)
end

---A master named "leaderboard", its replica, and three Sentinels. A `password` protects all five.
---@param options? shield.leaderboard.testing.Options
---@return shield.leaderboard.testing.Group
function testing.start_sentinel(options)
  options = options or {}
  local master = start(options, { "repl-diskless-sync-delay 0" })
  local replica = start(options, { "repl-diskless-sync-delay 0", "replicaof 127.0.0.1 " .. master.port })
  await_link(replica)
  local sentinels = {}
  for index = 1, 3 do
    sentinels[index] = start(options, {
      "sentinel monitor leaderboard 127.0.0.1 " .. master.port .. " 2",
      "sentinel down-after-milliseconds leaderboard 1000",
      "sentinel failover-timeout leaderboard 3000",
      options.password and ("sentinel auth-pass leaderboard %q"):format(options.password) or nil,
    }, true)
  end
  for _, sentinel in ipairs(sentinels) do
    await(
      "the Sentinels to meet",
      function()
        return sentinel:cli("INFO", "sentinel"):find("slaves=1,sentinels=3")
          and sentinel:cli("SENTINEL", "REPLICAS", "leaderboard"):find("master%-link%-status%s+ok")
      end
    )
  end
  local watch = { master = "leaderboard", nodes = addresses(sentinels), password = options.password }
  local config = { sentinel = watch, password = options.password, testing = true }
  return setmetatable({ servers = { master, replica }, sentinels = sentinels, config = config }, Group)
end

return testing
