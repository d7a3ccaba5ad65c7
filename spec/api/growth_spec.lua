-- Work and memory that must not grow with what is gone, or with all of a board at once.
local process = require("spec.support.process")
local support = require("spec.support")

local fails, must, raw, write = support.fails, support.must, support.raw, support.write

describe("growth", function()
  local lb, server, path
  support.with_redis(function(...)
    lb, server = ...
    path = os.tmpname()
  end)
  after_each(function() os.remove(path) end)

  local function indexed()
    local count = 0
    for _, key in ipairs(raw(server, "KEYS", "*:rankings")) do
      count = count + raw(server, "ZCARD", key)
    end
    return count
  end

  -- Runs the code in a process of its own, and returns the most memory that it had, in MiB.
  local function peak_memory(code)
    local report = " print(io.open('/proc/self/status'):read('*a'):match('VmHWM:%s+(%d+)'))"
    local config = support.merged(server.config, { command_timeout_ms = 60000 })
    return tonumber(process.run(code .. report, { config = config, path = path })) / 1024
  end

  local function write_backup(definition, count, line_of)
    local lines = { ('{"board":{"format":1,"name":"b","definition":%s,"entries":0}}'):format(definition) }
    for n = 1, count do
      lines[n + 1] = line_of(n)
    end
    process.write_file(table.concat(lines, "\n") .. '\n{"end":{"entries":0}}', path)
  end

  for name, period in pairs({ ["no period"] = "total", ["a kept period"] = { every = "year", keep = 1 } }) do
    it("forgets a scope of " .. name .. " that is emptied, or that a call left empty", function()
      must(lb:create_board("b", { period = period, operator = "add", fields = { { name = "score", bits = 8 } } }))
      local function scope(id) return { name = "b", scope = id } end
      for _, id in ipairs({ "removed", "erased", "hidden" }) do
        write(lb, scope(id), id, 1)
      end
      must(lb:remove_entry(scope("removed"), "removed"))
      must(lb:erase_player("erased"))
      must(lb:ban_player("b", "hidden"))
      assert.is_false(must(lb:remove_entry(scope("unused"), "p")))
      assert.equal("banned", must(lb:set_entry(scope("refused"), "hidden", { score = 0 })).status)
      fails("out_of_range", "score", lb:set_entry(scope("overflowed"), "p", { score = 256 }))
      assert.equal(1, indexed())
      must(lb:unban_player("b", "hidden"))
      write(lb, scope("removed"), "back", 1)
      assert.same({ "hidden", "removed" }, must(lb:list_scopes("b")))
    end)
  end

  it("forgets, at the next ban, the empty scopes that an earlier release left in the index", function()
    write(lb, { name = "b", scope = "live" }, "p", 1)
    raw(server, "ZADD", raw(server, "KEYS", "*:rankings")[1], 0, "total:gone")
    must(lb:ban_player("b", "q"))
    assert.equal(1, indexed())
  end)

  for what, line_of in pairs({
    bans = function(n) return ('{"ban":"p%d"}'):format(n) end,
    ["settled rankings"] = function(n) return ('{"settled":{"period":"2026","scope":"%d"}}'):format(n) end,
    ["closed periods"] = function(n) return ('{"period":{"id":"%d","status":"settled"}}'):format(2000 + n) end,
  }) do
    it("imports and rebuilds " .. what .. " a page at a time", function()
      write_backup('{"period":"year","shards":3}', 5000, line_of)
      assert.is_true(support.round_trips(lb, function()
        must(lb:import_board(path))
        must(lb:alter_board("b", { period = "year", shards = 2 }))
      end) < 300)
      assert.equal(what == "bans", must(lb:is_banned("b", "p5000")))
      assert.equal(what ~= "closed periods", (lb:set_entry({ name = "b", period = 7000 }, "q", { score = 0 })))
    end)
  end

  it("counts request ids in the progress of alter_board", function()
    local rows, reports = {}, {}
    for n = 1, 5000 do
      rows[n] = { player_id = n % 10, fields = { score = 0 }, request_id = n }
    end
    must(lb:set_entries("b", rows))
    must(lb:alter_board("b", { shards = 2 }, { on_progress = function(...) table.insert(reports, { ... }) end }))
    assert.same({ { 10, 5010 }, { 5010, 5010 } }, { reports[1], reports[#reports] })
  end)

  it("exports and deletes many shards with many closed periods in little memory #processes", function()
    local function closed(n) return ('{"period":{"id":"%d","status":"settled"}}'):format(2000 + n) end
    write_backup('{"period":"year","shards":1024}', 400, closed)
    assert.is_true(peak_memory("must(lb:import_board(given.path))") < 64)
    assert.is_true(peak_memory("must(lb:export_board('b', given.path)) must(lb:delete_board('b'))") < 64)
    assert.equal(402, select(2, process.read_file(path):gsub("\n", "")))
  end)

  it("forgets the definitions of boards that it only used, but not one that it declared #processes", function()
    local code = [[
      must(lb:create_board("mine", { fields = { "kills" } }))
      local other = require("shield.leaderboard.redis")({ port = given.config.port })
      must(other:create_board("b", { shards = 1024 }))
      local raw = require("spec.support.raw")
      local root = raw(given.config, "KEYS", "*:b:root")[1]
      local stored = raw(given.config, "GET", root)
      for n = 1, 600 do
        -- A name with the same hash tag has its root in the same slot.
        local name = "{b}" .. n
        raw(given.config, "SET", (root:gsub("1:b", #name .. ":" .. name)), stored)
        assert(must(lb:describe_board(name)).definition.shards == 1024)
      end
      raw(given.config, "FLUSHALL")
      must(lb:set_entry("mine", "p", { kills = 1 }))]]
    assert.is_true(peak_memory(code) < 64)
  end)

  for _, shards in ipairs({ 1, 2 }) do
    it(("fetches large data from %d shards in portions, and refuses a batch past its limit"):format(shards), function()
      must(lb:create_board("b", { shards = shards }))
      local rows, ids, calls = {}, {}, {}
      for n = 1, 1500 do
        rows[n], ids[n] = { player_id = n, fields = { score = -n }, data = n .. ("x"):rep(16000) }, n
      end
      lb = support.open(server.config, { command_timeout_ms = 60000 })
      must(lb:set_entries("b", rows))
      raw(server, "CONFIG", "SET", "slowlog-log-slower-than", 0)
      for _, entries in ipairs({ must(lb:top_n("b", 1500)), must(lb:among("b", ids)) }) do
        assert.same(support.column(rows, "data"), support.column(entries, "data"))
      end
      -- The log shows 32 words of a command, and then how many more it had.
      for _, logged in ipairs(raw(server, "SLOWLOG", "GET", 128)) do
        local words = logged[4]
        assert.is_true(
          words[1] ~= "HMGET"
            or not words[2]:find(":data:")
            or (tonumber(words[#words]:match("%((%d+) more")) or 0) < 128
        )
      end
      for n = 1, 100 do
        calls[n] = { "top_n", "b", 1500 }
      end
      raw(server, "CONFIG", "RESETSTAT")
      local outcomes = must(lb:batch(calls))
      fails("invalid_args", "256 MiB", outcomes[100][1], outcomes[100][2])
      assert.is_true(tonumber(raw(server, "INFO", "stats"):match("total_net_output_bytes:(%d+)")) < 320 * 2 ^ 20)
    end)
  end
end)
