-- Other Lua processes that use the library.
local json = require("dkjson")
local socket = require("socket")

local process = {}
local Process = {}
Process.__index = Process

-- A spec that fails may leave a process behind. If its pipe were collected, Lua would wait for it for ever.
local unfinished = {}

process.lua = os.getenv("SPEC_LUA") or "lua5.4"

function process.shell(command)
  local pipe = assert(io.popen("(" .. command .. ') 2>&1; echo "[$?]"'))
  local output, status = pipe:read("*a"):match("^(.-)%s*%[(%d+)%]\n$")
  pipe:close()
  return output, tonumber(status)
end

local made = {}

-- The path of something that the Makefile's `goal` builds. It is built on first use, since most specs need none. Files
-- run side by side, hence the lock.
function process.built(goal, path)
  if not made[goal] then
    local output, status = process.shell("flock target make " .. goal)
    assert(status == 0, output)
    made[goal] = true
  end
  return os.getenv("SPEC_BUILT") .. "/" .. path
end

function process.command_line() return process.built("cli", "bin/shield-leaderboard") end

function process.plugin_host() return process.built("plugin-host", "plugin-host") end

-- What a host with this version of Lua is told by a "module" or a "plugin" at the path, and its exit status.
function process.load_into_lua(version, kind, path)
  local host = "target/other-lua-" .. version
  process.built(host, "")
  return process.shell(table.concat({ host, kind, path }, " "))
end

function process.write_file(text, path)
  path = path or os.tmpname()
  local file = assert(io.open(path, "wb"))
  file:write(text)
  file:close()
  return path
end

function process.read_file(path)
  local file = assert(io.open(path, "rb"))
  local text = file:read("*a")
  file:close()
  return text
end

function process.start_command(line, environment)
  local command = "exec 2>/dev/null; %s sh -c 'echo $$; exec %s 2>&1'; echo \"[$?]\""
  local pipe = assert(io.popen(command:format(environment or "", line)))
  local self = setmetatable({ pipe = pipe, pid = pipe:read("*l") }, Process)
  unfinished[self] = true
  return self
end

-- The code sees `given`, and `must`, which unwraps a result. With `given.config` it also has the proxy `lb`,
-- whose time is `given.now`, if there is one.
function process.start(code, given, environment)
  local path = process.write_file(([[
    io.stdout:setvbuf("line")
    local given = require("dkjson").decode(%q)
    local function must(ok, ...) if not ok then error(tostring((...)), 2) end return ... end
    local function die() os.execute("kill -9 " .. require("spec_system").pid()) end
    local lb = given.config and assert(require("shield.leaderboard.redis")(given.config))
    if lb and given.now then must(lb:set_time(given.now)) end
    %s]]):format(json.encode(given or {}), code))
  local self = process.start_command(process.lua .. " " .. path, environment)
  self.path = path
  return self
end

function Process:line() return self.pipe:read("*l") end

-- The rest of the output, and the exit status.
function Process:wait()
  local output, status = self.pipe:read("*a"):match("^(.-)%s*%[(%d+)%]\n$")
  self.pipe:close()
  unfinished[self] = nil
  if self.path then os.remove(self.path) end
  return output, tonumber(status)
end

function Process:finish()
  local output, status = self:wait()
  assert(status == 0, "the process ended with " .. status .. ": " .. output)
  return output
end

function Process:kill()
  os.execute("kill -9 " .. self.pid .. " 2>/dev/null")
  return self:wait()
end

function process.kill_unfinished()
  for one in pairs(unfinished) do
    one:kill()
  end
end

function process.run(code, given, environment) return process.start(code, given, environment):finish() end

-- Runs the code in several processes at once. Each has its own `given.worker`.
function process.start_many(count, code, given)
  local started = {}
  for worker = 1, count do
    given.worker = worker
    started[worker] = process.start(code, given)
  end
  return started
end

function process.finish_all(started)
  local outputs = {}
  for index, one in ipairs(started) do
    outputs[index] = one:finish()
  end
  return outputs
end

function process.free_port()
  local listener = assert(socket.bind("127.0.0.1", 0))
  local _, port = listener:getsockname()
  listener:close()
  return tonumber(port)
end

-- A loopback relay to the server. See `relay.lua` for its faults.
function process.relay(server, fault)
  local relay =
    process.start("require('spec.support.relay')(given.port, given.fault)", { port = server.port, fault = fault })
  relay.port = tonumber(relay:line())
  return relay
end

-- What Prometheus's own checker says of the text, and its exit code.
function process.check_metrics(text)
  local path = process.write_file(text)
  local output, code = process.shell("promtool check metrics <" .. path)
  os.remove(path)
  return output, code
end

return process
