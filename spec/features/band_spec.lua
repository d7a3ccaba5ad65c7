local support = require("spec.support")

local fails, must = support.fails, support.must
local BANDS = { { name = "gold", top = 3 }, { name = "silver", percent = 7 }, { name = "bronze", value = 50 } }

describe("bands", function()
  local lb
  support.with_redis(function(proxy) lb = proxy end)

  local function paid_bands(options)
    local counts = {}
    must(lb:settle("b", function(entries)
      for _, entry in ipairs(entries) do
        counts[entry.band or "none"] = (counts[entry.band or "none"] or 0) + 1
      end
    end, options))
    return counts
  end

  for layout, definition in pairs(support.layouts) do
    it("say where a player is and what is next, on a " .. layout .. " board", function()
      must(lb:create_board("b", support.merged(definition, { bands = BANDS })))
      support.fill(lb, "b", 100)
      assert.same({ rank = 3, band = "gold" }, must(lb:get_band("b", "p98")))
      assert.same(
        { rank = 7, band = "silver", next = { band = "gold", rank = 3, value = 98 } },
        must(lb:get_band("b", "p94"))
      )
      assert.same(
        { rank = 8, band = "bronze", next = { band = "silver", rank = 7, value = 94 } },
        must(lb:get_band("b", "p93"))
      )
      assert.same({ rank = 100, next = { band = "bronze", rank = 51, value = 50 } }, must(lb:get_band("b", "p1")))
      assert.is_nil(must(lb:get_band("b", "absent")))
      must(lb:close_board("b"))
      assert.same({ gold = 3, silver = 4, bronze = 44, none = 49 }, paid_bands({ page_size = 7 }))
    end)

    it("go by the count before a snapshot's top, also after a backup, on a " .. layout .. " board", function()
      must(lb:create_board("b", support.merged(definition, { bands = BANDS, snapshots = { top = 10 } })))
      support.fill(lb, "b", 100)
      must(lb:take_snapshot("b", "s", { pay = true }))
      local path = os.tmpname()
      finally(function() os.remove(path) end)
      must(lb:export_board("b", path))
      must(lb:delete_board("b", { unpaid = "drop" }))
      must(lb:import_board(path))
      assert.equal("silver", must(lb:get_band({ name = "b", snapshot = "s" }, "p94")).band)
      assert.same({ gold = 3, silver = 4, bronze = 3 }, paid_bands({ snapshots = true }))
    end)
  end

  it("skip a band that nobody can be in, and omit the rank of an empty one", function()
    must(lb:create_board("b", { bands = BANDS }))
    support.fill(lb, "b", 10, function(n) return n * 6 end)
    assert.same({ band = "bronze", value = 50 }, must(lb:get_band("b", "p1")).next)
    support.write(lb, "b", "x", 51, "y", 52)
    assert.same(
      { rank = 4, band = "bronze", next = { band = "gold", rank = 3, value = 52 } },
      must(lb:get_band("b", "x"))
    )
  end)

  it("stay as the payout first gave them, when players are banned before a page repeats", function()
    must(lb:create_board("b", { bands = { { name = "top", percent = 50 } } }))
    support.fill(lb, "b", 10)
    must(lb:close_board("b"))
    fails("handler_failed", {}, lb:settle("b", error))
    for n = 1, 4 do
      must(lb:ban_player("b", "p" .. n))
    end
    must(lb:alter_board("b", { bands = { { name = "top", percent = 50 } }, shards = 2 }))
    assert.same({ top = 5, none = 1 }, paid_bands())
  end)

  it("are refused when malformed, with the key and the form", function()
    for texts, band in pairs({
      [{ "bands[1] needs top, percent or value" }] = { name = "a" },
      [{ "bands[1].name is missing" }] = { top = 1 },
      [{ "bands[1].top", "whole number from 1" }] = { name = "a", top = 0.5 },
      [{ "bands[1].percent", "to 100" }] = { name = "a", percent = 101 },
      [{ "bands[1].percent", "6 decimals" }] = { name = "a", percent = 100 / 3 },
      [{ "bands[1].value", "a number" }] = { name = "a", value = "many" },
      [{ "bands[1] key", "name, top, percent, value" }] = { name = "a", rank = 1 },
      [{ "bands[1] must be a table" }] = "gold",
    }) do
      fails("invalid_args", texts, lb:create_board("b", { bands = { band } }))
    end
    fails("invalid_args", "repeats", lb:create_board("b", { bands = { BANDS[1], BANDS[1] } }))
    fails("invalid_args", "must be a list", lb:create_board("b", { bands = BANDS[1] }))
    fails("unsupported", "dense", lb:create_board("b", { bands = BANDS, ranking = "dense" }))
    fails("unsupported", "by value", lb:create_board("b", { bands = BANDS, ladder = true }))
    fails("unsupported", "no bands", lb:get_band("b", "p"))
  end)
end)

describe("overtaken", function()
  local lb
  support.with_redis(function(proxy) lb = proxy end)

  local function overtaken(id, score, n)
    local listed = {}
    for index, entry in ipairs(must(lb:set_entry("b", id, { score = score }, { overtaken = n })).overtaken) do
      listed[index] = entry.player_id .. "=" .. entry.rank
    end
    return table.concat(listed, " ")
  end

  it("lists the leaders who were passed, with their data, in the write's own round trip", function()
    support.fill(lb, "b", 10)
    must(lb:set_data("b", "p9", "Ada"))
    assert.equal(
      1,
      support.round_trips(lb, function()
        local result = must(lb:set_entry("b", "p1", { score = 9.5 }, { overtaken = 2 }))
        assert.same({ 2, 10 }, { result.rank, result.previous_rank })
        assert.same({ { player_id = "p9", rank = 3, fields = { score = 9 }, data = "Ada" } }, result.overtaken)
      end)
    )
    assert.same({ "", "" }, { overtaken("p1", 0, 10), overtaken("p2", 5.5, 3) })
    fails("invalid_args", { "overtaken", "1 to 1000" }, lb:set_entry("b", "p", { score = 0 }, { overtaken = 1001 }))
  end)

  for shards = 1, 2 do
    it("has rank 0 for one who ties and is pushed past the cap, in shards: " .. shards, function()
      must(lb:create_board("b", { ranking = "competition", max_entries = 2, shards = shards }))
      support.write(lb, "b", "first", 9, "a", 5)
      assert.equal("a=0", overtaken("z", 5, 10))
    end)
  end

  it("counts a fall that makes a new dense rank", function()
    must(lb:create_board("b", { ranking = "dense" }))
    support.write(lb, "b", "a", 9, "b", 9, "c", 1)
    assert.equal("c=3", overtaken("a", 5, 10))
  end)
end)
