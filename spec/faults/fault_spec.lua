local faults = require("spec.support.faults")
local process = require("spec.support.process")
local support = require("spec.support")

local fails, must, raw = support.fails, support.must, support.raw

describe("faults", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  it("a refused connection fails at once, with its cause", function()
    local port = process.free_port()
    local nowhere = support.open({ port = port, connect_timeout_ms = 60000, command_timeout_ms = 60000 })
    assert.equal(
      1,
      support.round_trips(nowhere, function()
        local err =
          fails("connection_failed", { "refused", tostring(port) }, nowhere:set_entry("b", "p", { score = 1 }))
        assert.same({ true, false }, { err.retryable, err.maybe_applied })
      end)
    )
  end)

  it("a hung server fails at the deadline, and its late reply reaches no one", function()
    local hasty = support.open(server.config, { command_timeout_ms = 300, pool_size = 1 })
    support.write(lb, "b", "first", 2)
    must(support.despite_stalls(hasty, "set_entry", "b", "second", { score = 1 }))
    server:pause()
    finally(function() server:resume() end)
    assert.is_true(fails("lb_query_failed", "timed out", hasty:set_entry("b", "third", { score = 0 })).maybe_applied)
    -- A new connection hangs at its greeting, so this one is never sent. Only a plain call is sure to know that.
    local plain = require("shield.leaderboard.redis")(support.merged(server.config, { command_timeout_ms = 300 }))
    assert.is_false(
      fails("connection_failed", "timed out", plain:set_entry("b", "fourth", { score = 9 })).maybe_applied
    )
    server:resume()
    assert.equal(2, must(support.despite_stalls(hasty, "get_rank", "b", "second")))
  end)

  it("a reply that trickles in cannot outlast the deadline", function()
    support.fill(lb, "b", 5000)
    local relay = process.relay(server, { trickle = 0.001 })
    finally(function() relay:kill() end)
    fails(
      "lb_query_failed",
      "timed out",
      support.open({ port = relay.port, command_timeout_ms = 1000 }):top_n("b", 5000)
    )
  end)

  for fault, cause in pairs({
    ["a restart"] = function() server:restart() end,
    ["a dropped idle connection"] = function() raw(server, "CLIENT", "KILL", "TYPE", "normal") end,
    ["SCRIPT FLUSH"] = function() raw(server, "SCRIPT", "FLUSH") end,
  }) do
    it("the next write and read work after " .. fault, function()
      support.write(lb, "b", "p", 1)
      cause()
      support.write(lb, "b", "p", 2)
      cause()
      must(lb:get_entry("b", "p"))
    end)
  end

  describe("a connection cut after a request was sent", function()
    local relay, cut
    before_each(function()
      must(lb:create_board("b", { operator = "add" }))
      relay = process.relay(server, { cut_after = "victim" })
      cut = support.open({ port = relay.port })
    end)
    after_each(function() relay:kill() end)

    it("says maybe_applied, and a retry with the request id counts once", function()
      local err = fails("lb_query_failed", "closed", cut:set_entry("b", "victim", { score = 5 }, { request_id = "m7" }))
      assert.same({ true, true }, { err.maybe_applied, err.retryable })
      assert.equal("duplicate", must(cut:set_entry("b", "victim", { score = 5 }, { request_id = "m7" })).status)
      assert.equal(5, support.score(lb, "b", "victim"))
    end)

    it("never re-sends an add that has no id, and does not invite a retry", function()
      local err = fails("lb_query_failed", "request_id", cut:set_entry("b", "victim", { score = 5 }))
      assert.same({ true, false }, { err.maybe_applied, err.retryable })
      assert.equal(5, support.score(lb, "b", "victim"))
    end)

    it("lists the rows whose fate is unknown", function()
      local err = fails(
        "lb_query_failed",
        "2 of 2 rows",
        cut:set_entries("b", {
          { player_id = "other", fields = { score = 1 } },
          { player_id = "victim", fields = { score = 1 } },
        })
      )
      assert.same({ {}, { 1, 2 }, true }, { err.rows, err.maybe_applied_rows, err.maybe_applied })
    end)

    it("tells the rows that were never sent from those", function()
      local rows = {}
      for n = 1, 10000 do
        rows[n] = { player_id = n == 2 and "victim" or n, fields = { score = 1 } }
      end
      local hasty = support.open({ port = relay.port, command_timeout_ms = 1500 })
      local err = fails("lb_query_failed", "closed", hasty:set_entries("b", rows))
      assert.same({ 1, 10000 }, { err.maybe_applied_rows[1], err.rows[#err.rows] })
      assert.same({ 10000, #err.maybe_applied_rows + 1 }, { #err.rows + #err.maybe_applied_rows, err.rows[1] })
      assert.is_nil(support.score(lb, "b", err.rows[1]))
    end)

    it("repeats a read", function()
      support.write(lb, "b", "victim", 1)
      assert.equal(1, must(cut:get_rank("b", "victim")))
    end)
  end)

  it("the most rows, on the slowest kind of board, do not share one deadline", function()
    must(lb:create_board("b", { operator = "add", period = { every = "day", span = 31 }, journal_s = 86400 }))
    local rows = {}
    for n = 1, 10000 do
      rows[n] = { player_id = n, fields = { score = 1 } }
    end
    assert.equal(10000, must(support.open(server.config, { command_timeout_ms = 2000 }):set_entries("b", rows)))
  end)

  it("a write that Redis refuses says why, and changes nothing", function()
    must(lb:create_board("b", { tiebreak = "earliest" }))
    support.write(lb, "b", "p", 1)
    raw(server, "CONFIG", "SET", "maxmemory", 1)
    finally(function() raw(server, "CONFIG", "SET", "maxmemory", 0) end)
    assert.is_false(fails("lb_query_failed", "OOM", lb:set_entry("b", "p", { score = 2 })).maybe_applied)
    assert.equal(1, support.score(lb, "b", "p"))
  end)

  it("a full Redis still lets a game start, undo an alter_board, and free memory", function()
    must(lb:create_board("b", { shards = 2 }))
    support.fill(lb, "b", 3000)
    local keys = raw(server, "DBSIZE")
    finally(function() raw(server, "CONFIG", "SET", "maxmemory", 0) end)
    local function fill_up() raw(server, "CONFIG", "SET", "maxmemory", 1) end
    fails("lb_query_failed", "OOM", lb:alter_board("b", { shards = 3 }, { on_progress = fill_up }))
    assert.equal(keys, raw(server, "DBSIZE"))
    must(lb:create_board("b", { shards = 2 }))
    assert.is_true(must(lb:remove_entry("b", "p1")))
    assert.equal(1, must(lb:erase_player("p2")))
    must(lb:clear_board("b"))
    must(lb:delete_board("b"))
    assert.same({}, faults.remains({ server }))
  end)

  it("a damaged key gives an error or an answer, never a crash", function()
    local definition = { fields = { "score", "level" }, tiebreak = "earliest", operator = "add", ranking = "dense" }
    local board = { name = "b", scope = "s" }
    local function build()
      raw(server, "FLUSHALL")
      must(lb:create_board("b", definition))
      for _, id in ipairs({ "p", "q" }) do
        must(lb:set_entry(board, id, { score = 1 }, { data = 1, request_id = 1 }))
      end
      must(lb:ban_player("b", "q"))
      return raw(server, "KEYS", "*")
    end
    local function is_before(a, b) return a:gsub(("%x"):rep(16), "") < b:gsub(("%x"):rep(16), "") end
    for index = 1, #build() do
      for _, damage in ipairs({ { "SET", "junk" }, { "HSET", "p", "junk" }, { "ZADD", 0, "junk" } }) do
        local keys = build()
        table.sort(keys, is_before)
        pcall(raw, server, damage[1], keys[index], support.unpack(damage, 2))
        local fresh = support.open(server.config)
        for _, call in ipairs({
          { "top_n", board, 5 },
          { "get_entry", board, "p" },
          { "around", board, "p", 3 },
          { "list_scopes", "b" },
          { "set_entry", board, "p", { score = 1 }, { request_id = 2, with_rank = true } },
          { "unban_player", "b", "q" },
          { "settle", "b", print },
          { "alter_board", "b", { shards = 2 } },
          { "list_boards" },
          { "delete_board", "b" },
        }) do
          local ok, err = fresh[call[1]](fresh, support.unpack(call, 2))
          assert(
            ok or not err.message:find("internal error"),
            call[1] .. " with " .. keys[index] .. ": " .. tostring(err)
          )
        end
      end
    end
  end)

  describe("in the host #processes", function()
    local COUNT = [[
      local system = require("spec_system")
      local function count(what)
        local pipe = io.popen("ls -l /proc/" .. system.pid() .. "/" .. what)
        local _, found = pipe:read("*a"):gsub(what == "fd" and "socket:" or "\nd", "")
        pipe:close()
        return found
      end
    ]]

    it("thousands of Lua states on several threads leave no thread or socket", function()
      must(lb:create_board("b", { operator = "add" }))
      assert.equal(
        "0 0",
        process.run(COUNT .. [[
        local sockets = count("fd")
        assert(system.in_states(4, 500, [=[
          local lb = require("shield.leaderboard.redis")("]] .. server.url .. [[")
          assert(lb:set_entry("b", "plain", { score = 1 }))
          assert(lb.async:set_entry("b", "queued", { score = 1 }))]=]) == 0)
        for _ = 1, 200 do
          if count("task") == 1 then break end
          os.execute("sleep 0.05")
        end
        io.write(count("task") - 1, " ", count("fd") - sockets)]])
      )
      assert.same({ 2000, 2000 }, { support.score(lb, "b", "plain"), support.score(lb, "b", "queued") })
    end)

    it("its threads leave signals to the host's", function()
      local code = [[
        must(must(lb.async:ping()):wait())
        local tasks, masks = "/proc/" .. require("spec_system").pid() .. "/task/", {}
        for task in io.popen("ls " .. tasks):lines() do
          local status = io.open(tasks .. task .. "/status"):read("*a")
          local blocked = tonumber(status:match("SigBlk:%s+%x+(%x%x%x%x%x)"), 16)
          -- SIGQUIT is 3, and SIGCHLD 17.
          masks[#masks + 1] = math.floor(blocked / 2 ^ 2) % 2 .. math.floor(blocked / 2 ^ 16) % 2
        end
        table.sort(masks)
        io.write(table.concat(masks, " "))]]
      assert.equal("00 11 11 11", process.run(code, { config = server.config }))
    end)

    it("many threads share a small pool", function()
      raw(server, "CONFIG", "RESETSTAT")
      process.run(
        [[
        local code = "local lb = require('shield.leaderboard.redis')({ port = " .. given.port .. ", pool_size = 2 })"
        assert((loadstring or load)(code))()
        assert(require("spec_system").in_states(8, 1, code .. " for _ = 1, 200 do assert(lb:ping()) end") == 0)
      ]],
        { port = server.port }
      )
      assert.is_true(tonumber(raw(server, "INFO", "stats"):match("total_connections_received:(%d+)")) <= 3)
    end)

    it("a forked child works, on sockets and threads of its own", function()
      raw(server, "CONFIG", "RESETSTAT")
      process.run(COUNT .. [[
        assert(count("task") == 1, "a thread was started before any call")
        must(lb:create_board("b", { operator = "add" }))
        local inherited = must(lb.async:set_entry("b", "before", { score = 1 }))
        must(lb:flush())
        local children = {}
        for n = 1, 3 do
          children[n] = system.fork()
          if children[n] == 0 then
            assert(select(2, inherited:wait()).code == "unsupported")
            for round = 1, 200 do
              assert(must(lb:set_entry("b", n, { score = n })).fields.score == n * round)
            end
            for _ = 1, 200 do must(lb.async:set_entry("b", "queued", { score = 1 })) end
            os.exit(0)
          end
        end
        for round = 1, 200 do assert(must(lb:set_entry("b", "parent", { score = 7 })).fields.score == 7 * round) end
        for _, child in ipairs(children) do assert(system.wait(child) == 0) end
      ]], { config = server.config })
      -- The parent, three children and this question.
      assert.equal("5", raw(server, "INFO", "stats"):match("total_connections_received:(%d+)"))
      assert.same({ 1, 600 }, { support.score(lb, "b", "before"), support.score(lb, "b", "queued") })
    end)
  end)
end)
