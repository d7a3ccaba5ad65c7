-- Each call here would take for ever, or many times the bound, if it did not end at its deadline.
local process = require("spec.support.process")
local support = require("spec.support")
local testing = require("shield.leaderboard.testing")

local fails, must = support.fails, support.must
local LIMITS = { command_timeout_ms = 200, queue_retry_ms = 200, connect_timeout_ms = 60000 }
local BOUND_SECONDS = 5

local manners = {
  plain = function(lb, method, ...) return lb[method](lb, ...) end,
  yielding = function(lb, method, ...)
    local yielding = lb:yielding(coroutine.yield)
    return support.drive(function(...) return yielding[method](yielding, ...) end, ...)
  end,
  queued = function(lb, method, ...) return must(lb.async[method](lb.async, ...)):wait() end,
}

for manner, call in pairs(manners) do
  describe("a " .. manner .. " call ends at its deadline", function()
    local server, silent
    lazy_setup(function()
      server, silent = testing.start(), testing.start()
      support.fill(support.open(server.config), "b", 5000)
      silent:pause()
    end)
    lazy_teardown(function()
      server:stop()
      silent:stop()
    end)

    local function times_out(code, lb, ...)
      local started = support.now()
      local ok, err = call(lb, ...)
      fails(code or err.code, "timed out", ok, err)
      local took = support.now() - started
      assert.is_true(took < BOUND_SECONDS, took .. " s")
    end

    local function read_and_write_time_out(code, lb)
      times_out(code, lb, "top_n", "b", 10)
      times_out(code, lb, "set_entry", "b", "p1", { score = 1 })
    end

    it("when Redis hangs", function()
      local lb = support.open(server.config, LIMITS)
      support.eventually(function() return lb:count("b") end)
      server:pause()
      finally(function() server:resume() end)
      times_out("lb_query_failed", lb, "set_entry", "b", "p1", { score = 1 })
      -- That has used up the connection, so these may hang at the greeting of a new one.
      read_and_write_time_out(nil, lb)
    end)

    it("when Redis hangs at the login", function()
      -- The queue cannot tell a login that hangs from a command that does, so either code may come.
      read_and_write_time_out(nil, support.open({ port = silent.port, password = "pw" }, LIMITS))
    end)

    it("when the reply trickles in", function()
      local relay = process.relay(server, { trickle = 0.0002 })
      finally(function() relay:kill() end)
      -- The read is tried once more, and that may end at the greeting.
      times_out(nil, support.open({ port = relay.port }, LIMITS), "top_n", "b", 5000)
    end)

    it(
      "when the Cluster's seed is silent",
      function()
        read_and_write_time_out(
          "connection_failed",
          support.open({ cluster = { "127.0.0.1:" .. silent.port } }, LIMITS)
        )
      end
    )

    it("when the Sentinel is silent", function()
      local sentinel = { master = "leaderboard", nodes = { "127.0.0.1:" .. silent.port } }
      read_and_write_time_out("connection_failed", support.open({ sentinel = sentinel }, LIMITS))
    end)
  end)
end
