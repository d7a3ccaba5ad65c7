local support = require("spec.support")

local ids, must, raw, write = support.ids, support.must, support.raw, support.write
local TEAMS = { name = "b", teams = true }

describe("teams with equal totals", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  -- Neither order of the names is that of the times.
  local function play(definition)
    must(lb:create_board("b", support.merged({ operator = "add", snapshots = true }, definition)))
    write(lb, { name = "b", scope = "c" }, "c1", 4)
    write(lb, { name = "b", scope = "b" }, "b1", 10)
    write(lb, { name = "b", scope = "a" }, "a1", 10)
    write(lb, { name = "b", scope = "c" }, "c2", 6)
    write(lb, { name = "b", scope = "b" }, "b2", 0)
  end

  for tiebreak, order in pairs({ earliest = { "b", "a", "c" }, latest = { "c", "a", "b" } }) do
    for kind, teams in pairs({ all = true, ["the best"] = { top = 2 } }) do
      it(("go by %s, where %s count, also in a snapshot, a copy and a payout"):format(tiebreak, kind), function()
        play({ tiebreak = tiebreak, teams = teams })
        assert.same(order, ids(lb:top_n(TEAMS, 9)))
        write(lb, { name = "b", scope = "b" }, "cheat", 99)
        must(lb:ban_player("b", "cheat"))
        must(lb:take_snapshot("b", "s"))
        assert.same(order, ids(lb:top_n({ name = "b", teams = true, snapshot = "s" }, 9)))
        must(lb:alter_board("b", support.merged(support.stored_definition(lb, "b"), { journal_s = 60 })))
        must(lb:close_board("b"))
        local paid = {}
        must(lb:settle("b", function(_, team) paid[team.team_rank] = team.scope end))
        assert.same(order, paid)
      end)
    end
  end

  it("go by the order of the calls in a batch, and a revert finds room in them", function()
    must(lb:set_time(1798027200))
    must(lb:create_board("b", { operator = "add", teams = true, tiebreak = "earliest", journal_s = 3600 }))
    local function add(team, id) return { "set_entry", { name = "b", scope = team }, id, { score = 1 } } end
    must(lb:batch({ add("b", 1), add("a", 2), add("a", 3), add("b", 4) }))
    must(lb:set_time(1798027260))
    must(lb:batch({ add("b", 4) }))
    must(lb:revert_player("b", 4, 1798027230))
    assert.same({ "a", "b" }, ids(lb:top_n(TEAMS, 9)))
  end)

  it("go by their names on a board of the last release, until maintain has rebuilt it", function()
    play({ tiebreak = "earliest", teams = true })
    local function key(part) return raw(server, "KEYS", "*:" .. part)[1] end
    local ranks, positions = key("team_ranks:total"), key("team_positions:total")
    for _, member in ipairs(raw(server, "ZRANGE", ranks, 0, -1)) do
      raw(server, "ZADD", ranks, 0, member:sub(1, 8) .. member:sub(17))
      raw(server, "ZREM", ranks, member)
      raw(server, "HSET", positions, member:sub(17), member:sub(1, 8))
    end
    raw(server, "DEL", support.unpack(raw(server, "KEYS", "*:member_times:*")))
    raw(
      server,
      "SET",
      key("root"),
      (raw(server, "GET", key("root")):gsub('"generation_format":3,?', ""):gsub(",}", "}"))
    )

    lb = support.open(server.config)
    write(lb, { name = "b", scope = "d" }, "d1", 10)
    assert.same({ "d", "c", "b", "a" }, ids(lb:top_n(TEAMS, 9)))
    must(lb:maintain())
    assert.same({ "b", "a", "c", "d" }, ids(lb:top_n(TEAMS, 9)))
  end)
end)
