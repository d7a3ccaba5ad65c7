local alter_run = require("spec.support.alter_run")
local faults = require("spec.support.faults")
local process = require("spec.support.process")
local stepped = require("spec.support.stepped")
local support = require("spec.support")
local testing = require("shield.leaderboard.testing")

local fails, must, ids, raw, write = support.fails, support.must, support.ids, support.raw, support.write

describe("alter_board", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  it("copies nothing for settings that do not affect storage", function()
    write(lb, "b", "p", 5)
    local other = support.open(server.config)
    write(other, "b", "q", 5)
    must(lb:alter_board("b", { operator = "add", ranking = "competition" }, { on_progress = error }))
    assert.equal(6, must(other:set_entry("b", "p", { score = 1 })).fields.score)
  end)

  it("matches fields by name, from packed to wide and back", function()
    must(lb:create_board("b", { fields = { "score", "level" } }))
    must(lb:set_entry("b", "p", { score = 1, level = 2 }))
    local reported
    must(
      lb:alter_board(
        "b",
        { fields = { "level", "new", { name = "score", type = "int64" } } },
        { on_progress = function(...) reported = { ... } end }
      )
    )
    assert.same({ { 1, 1 }, 0 }, { reported, raw(server, "EXISTS", "b") })
    assert.same({ level = 2, new = 0, score = 1 }, must(lb:get_entry("b", "p")).fields)
    must(lb:alter_board("b", { fields = { "level", "score" } }, { drop = { "new", "score.type" } }))
    assert.equal("131073", raw(server, "ZSCORE", "b", "p"))
    assert.equal(4, raw(server, "DBSIZE"))
  end)

  it("keeps closed and settled periods so", function()
    must(lb:create_board("b", { period = "year" }))
    for _, year in ipairs({ 2001, 2002 }) do
      write(lb, { name = "b", period = year }, "p", 1)
      if year == 2001 then must(lb:settle("b", function() end)) end
    end
    must(lb:close_board("b"))
    must(lb:alter_board("b", { period = "year", shards = 4 }))
    fails("period_closed", "2001", lb:set_entry({ name = "b", period = 2001 }, "q", { score = 0 }))
    fails("period_closed", "closed", lb:set_entry("b", "q", { score = 0 }))
    assert.equal(1, must(lb:settle("b", function(_, about) assert.equal("2002", about.id) end)))
  end)

  it("changes nothing when it is refused or stopped", function()
    support.fill(lb, "b", 3000)
    local keys = raw(server, "DBSIZE")
    fails("out_of_range", "player", lb:alter_board("b", { fields = { { name = "score", bits = 11 } }, shards = 4 }))
    fails("handler_failed", "stop", lb:alter_board("b", { shards = 4 }, { on_progress = function() error("stop") end }))
    fails("invalid_args", "period", lb:alter_board("b", { period = "day" }))
    assert.equal(keys, raw(server, "DBSIZE"))
    write(lb, "b", "p", 9999)
    assert.equal(3001, must(lb:count("b")))
  end)

  it("takes reads and writes while it copies, and no other change of the definition", function()
    write(lb, "b", "p", 1, "cheat", 9, "gone", 8)
    local other = require("shield.leaderboard.redis")(server.config)
    must(lb:alter_board("b", { shards = 4 }, {
      on_progress = function()
        write(other, "b", "q", 3)
        must(other:ban_player("b", "cheat"))
        must(other:remove_entry("b", "gone"))
        must(must(other.async:set_entry("b", "queued", { score = 2 })):wait())
        assert.same({ "q", "queued", "p" }, ids(other:top_n("b", 5)))
        fails("board_busy", "retry", other:delete_board("b"))
        fails("board_busy", "retry", other:alter_board("b", { shards = 2 }))
      end,
    }))
    assert.same({ "q", "queued", "p" }, ids(lb:top_n("b", 5)))
    assert.same({}, raw(server, "KEYS", "*:changed"))
  end)

  it("takes plain writes that share a script", function()
    write(lb, "b", "p", 1)
    local other = support.open(server.config)
    local calls = { { "set_entry", "b", "p", { score = 3 } }, { "set_entry", "b", "q", { score = 2 } } }
    must(lb:alter_board("b", { shards = 4 }, { on_progress = function() must(other:batch(calls)) end }))
    assert.same({ 3, 2 }, support.column(must(lb:top_n("b", 5)), "score"))
  end)

  it("does not start again for a ranking that is cleared, even if the order changes", function()
    write(lb, "b", "p", 1)
    local other, copies = support.open(server.config), 0
    local function clear()
      copies = copies + 1
      write(other, { name = "b", scope = "s" }, "p", 1)
      must(other:clear_board({ name = "b", scope = "s" }))
    end
    must(lb:alter_board("b", { sort = "asc" }, { on_progress = clear }))
    assert.same({ 1, {} }, { copies, must(lb:list_scopes("b")) })
  end)

  it("lets writes in again while it follows a ban that came just before they were held #processes", function()
    write(lb, "b", "p", 1, "cheat", 2)
    local call, given = "lb:alter_board('b', { shards = 2 })", { config = server.config }
    local rehearsal, state = stepped(call, given), raw(server, "KEYS", "*:state")[1]
    rehearsal:run_until(function() return raw(server, "HGET", state, "open"):find("^hold:") end)
    must(rehearsal:finish())
    must(lb:alter_board("b", {}, { drop = { "shards" } }))

    state = raw(server, "KEYS", "*:state")[1]
    local job = stepped(call, given)
    job:run_to(rehearsal.sent - 1)
    must(lb:ban_player("b", "cheat"))
    for _, mark in ipairs({ "^hold:", "^log:" }) do
      job:run_until(function() return raw(server, "HGET", state, "open"):find(mark) end)
    end
    must(job:finish())
    assert.same({ "p" }, ids(lb:top_n("b", 5)))
  end)

  it("fails if a write meanwhile does not fit, and that write stands", function()
    write(lb, "b", "p", 1)
    local other, keys = support.open(server.config), raw(server, "DBSIZE")
    local options = { on_progress = function() write(other, "b", "late", 256) end }
    fails("out_of_range", '"late"', lb:alter_board("b", { fields = { { name = "score", bits = 8 } } }, options))
    assert.same({ 256, keys }, { support.score(lb, "b", "late"), raw(server, "DBSIZE") })
  end)

  it("reorders a closed board with teams, as long as its payout has not begun", function()
    must(lb:create_board("b", { teams = true }))
    write(lb, { name = "b", scope = "s" }, "p", 3, "q", 1)
    must(lb:close_board("b"))
    must(lb:alter_board("b", { teams = true, qualifying = 2 }))
    fails("handler_failed", "", lb:settle("b", function() return false end))
    fails("board_busy", "half done", lb:alter_board("b", { teams = true }, { drop = { "qualifying" } }))
  end)

  it("carries over a payout that goes on meanwhile", function()
    write(lb, "b", "a", 3, "b", 2, "c", 1)
    local other, paid = support.open(server.config), {}
    local function pay_until(count)
      return other:settle("b", function(entries)
        if #paid == count then return false end
        paid[#paid + 1] = entries[1].player_id
      end, { page_size = 1 })
    end
    must(lb:alter_board("b", { shards = 4 }, {
      on_progress = function()
        must(other:close_board("b"))
        fails("handler_failed", "", pay_until(2))
      end,
    }))
    fails("period_closed", "closed", lb:set_entry("b", "d", { score = 1 }))
    must(pay_until(3))
    assert.same({ "a", "b", "c" }, paid)
  end)

  it("holds a write at the end for as long as its deadline allows #processes", function()
    write(lb, "b", "p", 1)
    local job = stepped("lb:alter_board('b', { shards = 2 })", { config = server.config })
    local state = raw(server, "KEYS", "*:state")[1]
    job:run_until(function() return raw(server, "HGET", state, "open"):find("^hold:") end)
    local hasty = support.open(server.config, { command_timeout_ms = 100 })
    local ok, err = support.despite_stalls(hasty, "set_entry", "b", "p", { score = 2 })
    assert.is_true(fails("board_busy", "retry", ok, err).retryable)
    local writer = stepped("lb:set_entry('b', 'p', { score = 3 })", { config = server.config })
    assert.is_true(writer:run_to(100))
    must(job:finish())
    must(writer:finish())
    assert.equal(3, support.score(lb, "b", "p"))
  end)

  it(
    "keeps every write, ban and tie under writers #processes",
    function() alter_run.under_writers(lb, server.config) end
  )

  for name, change in pairs({
    ["one shard to many"] = { { shards = 1 }, { shards = 16, fields = { "score", "level" } } },
    ["packed to wide"] = { { shards = 1, tiebreak = "player_id" }, { shards = 2 } },
    ["packed to packed"] = {
      { shards = 1, tiebreak = "player_id" },
      { shards = 1, tiebreak = "player_id", fields = { "score", "level" } },
    },
    ["wide to packed"] = { { shards = 2, tiebreak = "player_id" }, { shards = 1, tiebreak = "player_id" } },
  }) do
    it(
      "leaves the board whole wherever it is cut off, from " .. name .. " #processes",
      function() alter_run.killed_at_each_step(lb, server, change[1], change[2]) end
    )
  end

  it("copies many small rankings in few round trips", function()
    local calls = {}
    for scope = 1, 2000 do
      calls[scope] = { "set_entry", { name = "b", scope = scope }, scope % 7, { score = scope } }
    end
    must(lb:batch(calls))
    must(lb:ban_player("b", 3))
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    assert.is_true(support.round_trips(lb, function()
      must(lb:alter_board("b", { shards = 4 }))
      assert.equal(2000, must(lb:export_board("b", path)))
      assert.equal(2000, must(lb:import_board(path, { name = "copy" })))
    end) < 600)
    must(lb:unban_player("copy", 3))
    for scope = 1, 2000, 97 do
      assert.equal(scope, support.score(lb, { name = "copy", scope = scope }, scope % 7))
    end
  end)

  for finisher, finish in pairs({
    erase_player = function() return lb:erase_player("p") end,
    create_board = function() return lb:create_board("b") end,
  }) do
    it("leaves the copy that a killed process made for " .. finisher .. " to remove #processes", function()
      local calls = {}
      for scope = 1, 3000 do
        calls[scope] = { "set_entry", { name = "b", scope = scope }, "p", { score = 0 } }
      end
      must(lb:batch(calls))
      local generation = raw(server, "KEYS", "*:state")[1]:match(":b:(%x+):")
      local code = "lb:alter_board('b', { shards = 2 }, { on_progress = function(n) if n == 3000 then die() end end })"
      assert.equal(137, select(2, process.start(code, { config = server.config }):wait()))
      local root = raw(server, "KEYS", "*:b:root")[1]
      raw(server, "SET", root, (raw(server, "GET", root):gsub('"expires_at_ms":%d+', '"expires_at_ms":1')))
      must(finish())
      assert.equal(#raw(server, "KEYS", "*:ranks:*"), #raw(server, "KEYS", "*" .. generation .. "*:ranks:*"))
    end)
  end

  it("frees the board by itself after its process is killed #processes", function()
    support.fill(lb, "b", 3000)
    local keys = raw(server, "DBSIZE")
    local _, status =
      process.start("lb:alter_board('b', { shards = 8 }, { on_progress = die })", { config = server.config }):wait()
    assert.equal(137, status)
    support.eventually(function()
      write(lb, "b", "p", 1)
      return raw(server, "DBSIZE") == keys
    end)
    assert.equal(3001, must(lb:count("b")))
  end)
end)

describe("alter_board, when a node goes back on a removal that the copy has seen", function()
  it("fails, and so keeps the entry", function()
    local cluster = testing.start_cluster({ masters = 2 })
    finally(function() cluster:stop() end)
    local lb, other = support.open(cluster.config), support.open(cluster.config)
    must(lb:create_board("b", { shards = 2 }))
    support.fill(lb, "b", 6000)
    local holder = faults.keys(cluster.servers, "*:1:positions:*")[1]
    local has_removed = false
    local function on_progress(done, total)
      if not has_removed then
        has_removed = true
        raw(holder.server, "SAVE")
        must(other:remove_entry("b", raw(holder.server, "HRANDFIELD", holder.name)))
      elseif done == total - 1 then
        holder.server:restart()
        support.eventually(function() return other:count("b") end)
      end
    end
    fails("lb_query_failed", "lost", lb:alter_board("b", {}, { drop = { "shards" }, on_progress = on_progress }))
    assert.equal(6000, must(lb:count("b")))
  end)
end)
