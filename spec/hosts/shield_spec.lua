local json = require("dkjson")
local process = require("spec.support.process")
local support = require("spec.support")

local must, raw = support.must, support.raw
-- What Shield's C++ plugin did, recorded for this project.
local CASES = json.decode(process.read_file("spec/fixtures/shield-v1-cases.json"), 1, nil, nil, nil)

describe("Shield's plugin", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  local function replay(proxy, case)
    if case.board then must(proxy:create_board("b", case.board)) end
    for _, write in ipairs(case.writes) do
      must(proxy:set_entry("b", write.player_id, write.fields))
    end
    local stored, flat = {}, raw(server, "ZRANGE", "b", 0, -1, "WITHSCORES")
    for at = 1, #flat, 2 do
      stored[#stored + 1] = { flat[at], tonumber(flat[at + 1]) + 0.0 }
    end
    local recorded = {}
    for index, row in ipairs(case.zset) do
      recorded[index] = { row[1], tonumber(row[2]) + 0.0 }
    end
    assert.same(recorded, stored)
  end

  it("was recorded for 26 inputs", function() assert.equal(26, #CASES) end)

  for _, case in ipairs(CASES) do
    it("is matched under compat: " .. case.name, function()
      local compat = support.open(server.config, { compat = "shield" })
      replay(compat, case)
      assert.same(case.top_n, must(compat:top_n("b", case.n)))
      for id, rank in pairs(case.get_rank) do
        assert.equal(rank, must(compat:get_rank("b", id)))
        assert.same(case.get_entry[id], (must(compat:get_entry("b", id))))
      end
      assert.equal(math.min(#case.writes, 1), raw(server, "DBSIZE"))
    end)
  end

  local SAME_BYTES = {
    undeclared = true,
    one_desc = true,
    one_asc = true,
    two_desc = true,
    ties_desc = true,
    overwrite_replaces_all_fields = true,
    sort_asc_overrides_first = true,
    sort_asc_no_fields = true,
    booleans = true,
  }
  for _, case in ipairs(CASES) do
    if SAME_BYTES[case.name] then
      it("is matched without compat: " .. case.name, function()
        replay(lb, case)
        assert.same(case.top_n, must(lb:top_n("b", case.n)))
      end)
    end
  end

  it("stores the same scores as this library for up to three fields of one direction", function()
    local compat, random = support.open(server.config, { compat = "shield" }), support.random(1)
    for round = 1, 12 do
      local fields, order = {}, random({ "asc", "desc" })
      for index = 1, round % 3 + 1 do
        fields[index] = { name = "f" .. index, order = order }
      end
      must(compat:create_board("theirs" .. round, { fields = fields }))
      must(lb:create_board("ours" .. round, { fields = fields }))
      for id = 1, 20 do
        local values = {}
        for _, field in ipairs(fields) do
          values[field.name] = random({ 0, 65535, random(0, 65535) })
        end
        must(compat:set_entry("theirs" .. round, id, values))
        must(lb:set_entry("ours" .. round, id, values))
      end
      assert.same(
        raw(server, "ZRANGE", "theirs" .. round, 0, -1, "WITHSCORES"),
        raw(server, "ZRANGE", "ours" .. round, 0, -1, "WITHSCORES")
      )
    end
  end)

  it("drops fields past the fourth, and has seven methods", function()
    local compat, fields = support.open(server.config, { compat = "shield" }), {}
    for index = 1, 5 do
      fields[index] = { name = "f" .. index }
    end
    must(compat:create_board("b", { fields = fields }))
    must(compat:set_entry("b", "p", { f1 = 1, f2 = 2, f3 = 3, f4 = 4, f5 = 5 }))
    assert.same({ f1 = 1, f2 = 2, f3 = 3, f4 = 4, f5 = 0 }, must(compat:get_entry("b", "p")).fields)
    support.fails("unsupported", "compat", compat:around("b", "p", 3))
    support.fails("invalid_args", "n", compat:top_n("b", 0))
    must(compat:remove_entry("b", "p"))
    assert.equal(0, must(compat:get_rank("b", "p")))
    must(compat:delete_board("b"))
    must(compat:set_entry("b", "p", { score = 9 }))
    assert.equal("9", raw(server, "ZSCORE", "b", "p"))
  end)
end)
