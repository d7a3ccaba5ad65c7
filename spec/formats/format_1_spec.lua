local faults = require("spec.support.faults")
local fixtures = require("spec.support.fixtures")
local stored = require("spec.support.stored")
local support = require("spec.support")

local fails, must, ids, write = support.fails, support.must, support.ids, support.write

local SHARDED = "sharded {榜}"
local PERIODS = {
  hour = "2026-12-25T17",
  day = "2026-12-25",
  month = "2026-12",
  quarter = "2026-Q4",
  season = "2026-S4",
  year = "2026",
  cycle = "2026-12-21",
}

fixtures(1, 1798218000, function(source, open)
  local lb, server
  open(function(...)
    lb, server = ...
  end)

  local function column(board, key) return support.column(must(lb:top_n(board, 10)), key) end

  it("lists its boards", function()
    local names = "capped closed cycle day dense hour interrupted latest month packed quarter season sharded {榜}"
    assert.equal(names .. " weekly wide year", table.concat(must(lb:list_boards()), " "))
  end)

  it("has a packed board with data and a ban", function()
    local data = { name = "Ada", tags = { 1, 2 } }
    assert.same({
      { rank = 1, player_id = "fast", fields = { score = 5, time = 10, level = 1 }, data = data },
      { rank = 2, player_id = "slow", fields = { score = 5, time = 20, level = 65535 } },
      { rank = 3, player_id = "debt", fields = { score = -7, time = 0, level = 0 } },
    }, must(lb:top_n("packed", 10)))
    assert.equal("banned", must(lb:set_entry("packed", "cheat", { score = 0, time = 1 })).status)
    must(lb:unban_player("packed", "cheat"))
    local entry = must(lb:get_entry("packed", "cheat"))
    assert.same({ 1, 99, "hidden" }, { entry.rank, entry.fields.score, entry.data })
  end)

  it("has dense ranks in both layouts", function()
    assert.same({ -1.5, 0.25, 0.25, 1e300 }, column("dense", "score"))
    write(lb, "dense", "c", 7, "e", 1)
    assert.same({ 1, 4 }, { must(lb:get_rank("dense", "c")), must(lb:get_rank("dense", "d")) })
    write(lb, "latest", "b", 1)
    assert.same({ "b", "m", "z", "a" }, ids(lb:top_n("latest", 10)))
    assert.equal(2, must(lb:get_rank("latest", "a")))
  end)

  it("has a wide board with every kind of field", function()
    assert.same({ "first", "second", "third" }, ids(lb:top_n("wide", 10)))
    assert.same({ 1, 1, 3 }, column("wide", "rank"))
    assert.same({ { 1.5, 1.5, -0.125 }, { 7, 7, 0 } }, { column("wide", "lap"), column("wide", "stars") })
    assert.equal("-9223372036854775808", tostring(column("wide", "gold")[3]))
    assert.equal("9223372036854775807", tostring(must(lb:set_entry("wide", "second", { gold = 1 })).fields.gold))
    assert.same({ "second", "first", "third" }, ids(lb:top_n("wide", 10)))
  end)

  it("has a capped board's spares", function()
    assert.same({ "a", "b" }, ids(lb:top_n("capped", 10)))
    must(lb:remove_entry("capped", "a"))
    assert.same({ "b", "c" }, ids(lb:top_n("capped", 10)))
  end)

  it("has each player of a sharded board in their shard", function()
    local players = { "\0\255", "玩家", "42", "d", "e", "f" }
    assert.same(players, ids(lb:top_n(SHARDED, 10)))
    assert.same({ 1, 2, 3, 4, 5, 6 }, support.column(must(lb:among(SHARDED, players)), "rank"))
    must(lb:unban_player(SHARDED, "cheat"))
    assert.equal(10, must(lb:set_entry(SHARDED, "cheat", { score = 1 })).fields.score)
    assert.same({ 5, 4, 3, 2 }, column({ name = SHARDED, scope = "merged" }, "score"))
  end)

  it("has every kind of period", function()
    for name, id in pairs(PERIODS) do
      assert.same({ { id }, { "p" } }, { must(lb:list_periods(name)), ids(lb:top_n(name, 10)) })
    end
    assert.same({ id = "2026-W51", starts_at = 1797714000, ends_at = 1798318800 }, must(lb:get_period("weekly")))
    assert.same({ "2026-W48", "2026-W49", "2026-W51" }, must(lb:list_periods("weekly")))
    assert.same({ "9001" }, must(lb:list_scopes({ name = "weekly", period = "2026-W49" })))
    fails("period_closed", "closed", lb:set_entry("closed", "p", { score = 0 }))
  end)

  it("finishes a payout under the same grant ids", function()
    fails("period_closed", "W48", lb:set_entry({ name = "weekly", period = "2026-W48" }, "p", { score = 0 }))
    local paid = {}
    local function pay(entries)
      for _, entry in ipairs(entries) do
        paid[entry.grant_id] = entry.rank
      end
    end
    assert.equal(1, must(lb:settle("weekly", pay)))
    -- A backup knows which rankings are settled, but not how far an unfinished one had come.
    assert.same({
      ["e60a7903fb0938dd93a6dc046be23894"] = source == "backups" and 1 or nil,
      ["80eca598f8f3d6792da21768f15ab5e4"] = 2,
    }, paid)
  end)

  it("frees a board whose rebuild was cut off", function()
    -- The lease goes by Redis's clock, which may be behind that of the recording.
    faults.expire_leases({ server })
    support.eventually(function() return (lb:set_entry("interrupted", "q", { score = 0 })) end)
    assert.same({ "p", "q" }, ids(lb:top_n("interrupted", 10)))
  end)

  if source == "dump" then
    it("finishes a merge that had not reached a player", function()
      local merged = { name = SHARDED, scope = "merged" }
      local last = must(lb:top_n(merged, 10))[4].player_id
      must(lb:remove_entry(merged, last))
      for _, key in ipairs(faults.keys({ server }, "*:requests")) do
        for member in pairs((stored.members(server, key.name))) do
          if member:find(last .. "\0\6merged", 1, true) then support.raw(server, "ZREM", key.name, member) end
        end
      end
      local count, left_out = must(lb:merge_boards("capped", merged, { merge_id = "merge" }))
      assert.same({ duplicate = count - 1 }, left_out)
      assert.same({ 5, 4, 3, 2 }, column(merged, "score"))
    end)

    it("remembers request ids and merges", function()
      assert.equal("duplicate", must(lb:set_entry(SHARDED, "f", { score = 1 }, { request_id = "once" })).status)
      local merged = { name = SHARDED, scope = "merged" }
      faults.expire_request_ids({ server })
      must(lb:merge_boards("capped", merged, { merge_id = "merge" }))
      assert.same({ 5, 4, 3, 2 }, column(merged, "score"))
    end)
  end
end)
