-- `arena_run` for leagues.
local League = require("spec.support.league_model")
local arena = require("spec.support.arena_run")
local assert = require("luassert")
local plain = require("spec.support.model_run")
local support = require("spec.support")
local under_alter = require("spec.support.under_alter")

local must, IDS = support.must_without_times, plain.IDS
local DAY, WEEK = 86400, 7 * 86400

local Run = setmetatable({}, { __index = arena.Run })
Run.__index = Run

local function random_league(random)
  local size = random(2, 7)
  local function places()
    local promote = random(0, size)
    return { promote = promote, demote = random(0, size - promote) }
  end
  return support.merged(places(), {
    tiers = plain.slice(
      { "bronze", support.merged(places(), { name = "白银 |:2" }), "gold", "top" },
      1,
      random(1, 4)
    ),
    size = size,
    overflow = random(0, 2),
    idle_drop = random({ 0, 0, 1, 2 }),
  })
end

-- A league whose groups never fill shows each player's shard in the number of their group.
local function find_shards(lb, name, shards)
  must(lb:create_board(name, { period = "week", shards = shards, league = { tiers = { "all" }, size = 1000 } }))
  local shard_of = {}
  for _, id in ipairs(IDS) do
    shard_of[id] = tonumber(must(lb:set_entry(name, id, { score = 1 })).scope:match("%d+")) - 1
  end
  must(lb:delete_board(name))
  return shard_of
end

function Run:board() return { name = self.name, period = self.random(1, 6) == 1 and "previous" or nil } end

function Run:period_id(week)
  return must(self.lb:get_period({ name = self.name, at = self.now + (week - self.model.week) * WEEK })).id
end

function Run:options()
  return support.merged(arena.Run.options(self), { bracket = self.random(1, 5) == 1 and "eu" or nil })
end

function Run.check_occasion(_, _, about) assert.equal(about.scope:match("(.*):"), about.tier) end

-- A league keeps its shards.
function Run.vary_definition() end

local function expect(value)
  return function(...) assert.same(value, (must(...))) end
end

local calls = setmetatable({}, { __index = arena.calls })

function calls.set_entry(run, board, id)
  local options, model = run:options(), run.model
  local fields, before = run:fields(options.operator == "add", options.operator), model:list(model:resolve(board, id))
  options.overtaken = run:overtaken()
  local status, with_rank = model:write(board, id, fields, options), options.with_rank or options.overtaken
  local group, seat = model:resolve(board, id), model:period(model:week_of(board)).seats[id]
  local entry = not model.banned[id] and model:ranking(group)[id]
  local expected = {
    status = status,
    fields = entry and entry.fields or nil,
    period = run:period_id(model:week_of(board)),
    tier = seat and model:tier_name(seat.tier),
    scope = seat and seat.scope,
    attempts_left = model:attempts_left(group, id, options),
    rank = with_rank and plain.rank_of(model:list(group), id),
    previous_rank = with_rank and plain.rank_of(before, id),
  }
  if options.overtaken then
    local others = #before > 0 and before or model:numbered(model:sorted(run:without(model:ranking(group), id)), "rank")
    expected.overtaken = model:overtaken(group, id, plain.slice(others, 1, options.overtaken))
  end
  return { id, fields, options }, function(ok, result)
    if not run.check_failure(status, ok, result) then assert.same(expected, must(ok, result)) end
  end
end

function Run.without(_, ranking, id)
  local others = support.merged(ranking)
  others[id] = nil
  return others
end

function calls.remove_entry(run, board, id)
  local model, week, version = run.model, run.model:week_of(board), run:version_of_removal()
  local is_closed = model:period(week).is_closed or model:period(week).seats[id] and model:is_closed_to(week, id)
  return { id, { version = version } },
    run.expect_removal(is_closed and "closed" or model:remove(model:resolve(board, id), id, version))
end

function calls.get_league(run, board, id)
  local model, week = run.model, run.model:week_of(board)
  local seat, last = model:period(week).seats[id], model:last_seat(id, week)
  local result = last and model:result(last, id)
  return { id },
    expect({
      tier = model:tier_name(seat and seat.tier or model:next_tier(id, week)),
      scope = seat and seat.scope,
      entries = seat and model:standings(week, seat.scope) or {},
      last = last and {
        period = run:period_id(last.week),
        tier = model:tier_name(last.tier),
        rank = result.rank,
        zone = result.zone,
      },
    })
end

local OWN_GROUP = { set_entry = true, remove_entry = true, get_league = true }
local NAMES_PLAYER = { get_entry = true, get_rank = true, around = true, percentile = true }

function Run:call()
  local method, id, random, model = self.random(self.mix), self.random(IDS), self.random, self.model
  local board = OWN_GROUP[method] and self:board() or self:readable_board()
  if not OWN_GROUP[method] and (not NAMES_PLAYER[method] or random(1, 3) == 1) then
    board.player = random(IDS)
    if random(1, 2) == 1 then
      board.scope, board.player = model:group_of(board), nil
    end
  end
  local group = model:resolve(board, id)
  local arguments, check = calls[method](self, OWN_GROUP[method] and board or group, id, model:list(group))
  if arena.LISTINGS[method] and random(1, 2) == 1 then check = self:compared(method, board, arguments, check) end
  return { method, board, support.unpack(arguments) }, check
end

local steps = setmetatable({}, { __index = arena.steps })

function steps.pass_time(run)
  arena.steps.pass_time(run)
  -- Past the minute in which late writes still count.
  if run.now % DAY == 0 then steps.pass_time(run) end
end

function steps.set_tier(run)
  local id, tier = run.random(IDS), run.random(1, #run.definition.league.tiers)
  must(run.lb:set_tier(run.name, id, run.model:tier_name(tier)))
  run.model.chosen[id] = tier
end

function steps.maintain(run)
  run.model:fix_ended_weeks()
  arena.steps.maintain(run)
end

function steps.pay_snapshots(run)
  run.model:fix_ended_weeks()
  arena.steps.pay_snapshots(run)
end

function steps.back_up(run)
  run.model:fix_ended_weeks()
  arena.steps.back_up(run)
end

function steps.settle(run)
  local model, expected, paid, count = run.model, {}, {}, 0
  model:maintain()
  model:remove_idle()
  model:fix_ended_weeks()
  model:fix_ended_weeks(true)
  for week, period in pairs(model.weeks) do
    period.is_gone = period.is_gone or model:has_expired(week)
  end
  model.pays_periods = true
  for week, period in pairs(model.weeks) do
    for _, scope in
      ipairs(week < model.week and not period.is_closed and not model:has_expired(week) and period.scopes or {})
    do
      local list = model:standings(week, scope)
      for _, entry in ipairs(list) do
        local band = model:band(model:bands({}), entry, model:count_fixed(week, scope))
        entry.band = band and run.definition.bands[band].name
        entry.next_tier = model:tier_name(period.groups[scope].tier + League.MOVES[entry.zone])
      end
      expected[run:period_id(week) .. scope], count = list[1] and list, count + (list[1] and 1 or 0)
    end
    period.is_closed = period.is_closed or week < model.week and period.scopes[1] ~= nil
  end
  -- A removal's version can leave a period listed that has no group. It is closed, so that the model need not know.
  if run.definition.versions then
    must(run.lb:close_board({ name = run.name, period = "previous" }))
    model:period(model.week - 1).is_closed = true
  end
  local function pay(entries, about)
    run:check_occasion(nil, about)
    for _, entry in ipairs(entries) do
      assert.is_true(run.grants:receive(about.id .. "/" .. about.scope, entry))
    end
    paid[about.id .. about.scope] = support.joined(paid[about.id .. about.scope] or {}, entries)
  end
  assert.equal(count, must(run.lb:settle(run.name, pay, { snapshots = false, page_size = run.random(1, 7) })))
  assert.same(expected, paid)
end

function steps.alter_under_calls(run) under_alter(run, { "settle", "set_tier", "take_snapshot" }) end

Run.steps = steps

local STEPS =
  { "maintain", "take_snapshot", "pay_snapshots", "back_up", "alter", "alter_under_calls", "settle", "set_tier" }
for _ = 1, 4 do
  STEPS =
    support.joined(STEPS, { "single", "batch", "queued", "moderate", "rows", "pass_time", "set_profile", "support" })
end
local MIX =
  { "remove_entry", "get_entry", "get_rank", "top_n", "range", "around", "among", "count", "percentile", "sample" }
for _ = 1, 4 do
  MIX = support.joined(MIX, { "set_entry", "set_entry", "get_league" })
end

return function(lb, seed, step_count, fixed, add_rules)
  local random = support.random(seed)
  local definition, operator = arena.random_definition(random, fixed or {})
  definition.max_entries, definition.snapshots.top = nil, nil
  definition.period, definition.league = { every = "week", keep = random({ 1, 100 }) }, random_league(random)
  local run = setmetatable({ random = random, definition = definition, operator = operator, taken = 0 }, Run)
  if add_rules then add_rules(run) end
  local name = ("league{%d}/%d"):format(seed, definition.shards or 1)
  run.model, run.mix = League.new(definition, find_shards(lb, name, definition.shards)), MIX
  run:begin(lb, name)
  for _ = 1, step_count do
    steps[random(STEPS)](run)
  end
  steps.settle(run)
end
