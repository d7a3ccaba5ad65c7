-- Checks that `alter_board` loses nothing.
local assert = require("luassert")
local faults = require("spec.support.faults")
local process = require("spec.support.process")
local support = require("spec.support")

local must = support.must
local run = {}

local function definition(more)
  return support.merged({ operator = "add", tiebreak = "earliest", fields = { "score" } }, more)
end

local function listing(lb, name)
  local lines = {}
  for _, board in ipairs({ name, { name = name, scope = "s" } }) do
    for _, entry in ipairs(must(lb:top_n(board, 10000))) do
      lines[#lines + 1] = ("%s %d %s"):format(entry.player_id, entry.fields.score, tostring(entry.data))
    end
  end
  return table.concat(lines, "\n")
end

local function populate(lb, name, players)
  support.fill(lb, name, players, function(n) return n % 5 end)
  must(lb:set_entry({ name = name, scope = "s" }, "p1", { score = 1 }, { data = "Ann", request_id = "once" }))
  local whole = listing(lb, name)
  must(lb:ban_player(name, "p1"))
  return whole
end

local function check(lb, name, whole)
  assert.is_true(must(lb:is_banned(name, "p1")))
  assert.equal(0, must(lb:get_rank(name, "p1")))
  must(lb:unban_player(name, "p1"))
  assert.equal(
    "duplicate",
    must(lb:set_entry({ name = name, scope = "s" }, "p1", { score = 1 }, { request_id = "once" })).status
  )
  assert.equal(whole, listing(lb, name))
  must(lb:ban_player(name, "p1"))
end

-- Each writer keeps its own players' totals, and when each was last changed. Every call must succeed.
local WRITER = [[
  local board, totals, changed_at, banned, sent = { name = "live", scope = given.worker }, {}, {}, {}, 0
  local random = require("spec.support").random(given.worker)
  repeat
    for _ = 1, 20 do
      sent = sent + 1
      local id, choice, amount = given.worker .. ":" .. random(1, 30), random(1, 20), random(1, 2)
      if choice == 1 then
        must(lb:remove_entry(board, id))
        totals[id] = nil
      elseif choice == 2 then
        must(lb[banned[id] and "unban_player" or "ban_player"](lb, "live", id))
        banned[id] = not banned[id]
      else
        if choice < 8 then
          must(must(lb.async:set_entry(board, id, { score = amount })):wait())
        else
          must(lb:set_entry(board, id, { score = amount }))
        end
        if not banned[id] then totals[id], changed_at[id] = (totals[id] or 0) + amount, sent end
      end
    end
    assert(must(lb:count("live")) >= 1999)
    if sent == 20 then print("writing") end
  until must(lb:count("stop")) == 1
  local ids = {}
  for id in pairs(totals) do
    must(lb:unban_player("live", id))
    ids[#ids + 1] = id
  end
  table.sort(ids, function(a, b)
    if totals[a] ~= totals[b] then return totals[a] > totals[b] end
    if given.has_times then return changed_at[a] < changed_at[b] end
    return a > b
  end)
  for place, entry in ipairs(must(lb:top_n(board, 100))) do
    assert(entry.player_id == ids[place] and entry.fields.score == totals[ids[place] ], entry.player_id)
  end
  assert(must(lb:count(board)) == #ids)]]

-- From 1 to 64 to 16 shards with a time tiebreak, and from packed to wide and back without one.
function run.under_writers(lb, config)
  for tiebreak, changes in pairs({
    earliest = { { shards = 64 }, { shards = 16, fields = { "score", "level" } } },
    player_id = { { fields = { { name = "score", type = "int64" } } }, { shards = 64 }, {} },
  }) do
    must(lb:create_board("live", definition({ tiebreak = tiebreak })))
    local whole = populate(lb, "live", 2000)
    local writers = process.start_many(3, WRITER, { config = config, has_times = tiebreak == "earliest" })
    for _, writer in ipairs(writers) do
      assert.equal("writing", writer:line())
    end
    for _, more in ipairs(changes) do
      must(
        lb:alter_board(
          "live",
          definition(support.merged(more, { tiebreak = tiebreak })),
          { drop = { "shards", "score.type" } }
        )
      )
      check(lb, "live", whole)
    end
    support.write(lb, "stop", "now", 1)
    process.finish_all(writers)
    must(lb:delete_board("live"))
    must(lb:delete_board("stop"))
  end
end

-- Cuts off the one who alters the board for good: after their first round trip, then after their second, and so on.
function run.killed_at_each_step(lb, server, from, to)
  local outcomes = {}
  for step = 1, math.huge do
    must(lb:create_board("b", definition(from)))
    local whole = populate(lb, "b", 60)
    local visible = listing(lb, "b")
    local relay = process.relay(server, { die_at_request = step })
    local altered = support.open({ port = relay.port }):alter_board("b", definition(to), { drop = { "shards" } })
    relay:kill()
    assert.equal(59, must(support.open(server.config):count("b")))
    assert.equal(visible, listing(lb, "b"))
    faults.expire_leases({ server })
    check(lb, "b", whole)
    local stored = must(lb:describe_board("b")).definition
    outcomes[stored.shards == to.shards and #stored.fields == #definition(to).fields and "new" or "old"] = true
    must(lb:delete_board("b"))
    assert.same({}, faults.remains({ server }))
    if altered then break end
  end
  assert.same({ old = true, new = true }, outcomes)
end

return run
