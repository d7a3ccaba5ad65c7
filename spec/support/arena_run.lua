-- `model_run` for boards with snapshots, bands and ladders, on a clock that moves.
local Arena = require("spec.support.arena_model")
local assert = require("luassert")
local plain = require("spec.support.model_run")
local support = require("spec.support")
local under_alter = require("spec.support.under_alter")

local must, IDS = support.must_without_times, plain.IDS
local HOUR, DAY = 3600, 86400
-- 21:00 in Shanghai, and the start of a week, by the seconds into a day and into a week since 1970.
local NIGHT, MONDAY = 13 * HOUR, 4 * DAY

local Run = setmetatable({}, { __index = plain.Run })
Run.__index = Run

local function random_bands(random, definition)
  local bands = {}
  for index = 1, random(1, 4) do
    local rules = { { top = random(1, 9) } }
    if definition.ranking ~= "dense" then rules[#rules + 1] = { percent = random({ 7, 12.5, 30, 50, 100 }) } end
    if not definition.ladder then rules[#rules + 1] = { value = random({ 0, 1, 2, 2.5, 4 }) } end
    bands[index] = support.merged(random(rules), random(1, 2) == 1 and random(rules) or {}, { name = "band" .. index })
  end
  return bands
end

local function random_definition(random, fixed)
  local definition, operator = plain.random_definition(random, fixed)
  if fixed.ladder then definition = { ladder = true, period = definition.period } end
  definition.bands = random_bands(random, definition)
  -- So that some entries are left out of a snapshot. Each shard would have spares of its own.
  if not definition.max_entries then definition.spare_factor = 2 end
  definition.snapshots =
    { keep = random(0, 4), top = (fixed.shards or 1) == 1 and random({ false, false, 3, 8 }) or nil }
  if random(1, 5) > 1 then
    local schedule = { every = "day", at = "21:00", time_zone = "Asia/Shanghai", pay = random(1, 2) == 1 }
    definition.snapshots = support.merged(definition.snapshots, schedule)
  end
  return definition, operator
end

function Run.is_period_start(_, time) return time % (7 * DAY) == MONDAY end

function Run:overtaken() return self.random(1, 4) == 1 and self.random({ 1, 3, 10, 1000 }) or nil end

function Run:snapshot_id()
  local snapshots = self.model.snapshots
  return #snapshots > 0 and self.random(1, 3) > 1 and self.random(snapshots).id or self.random({ "latest", "absent" })
end

function Run:readable_board()
  local board = self:board()
  if self.random(1, 2) == 1 then
    board.period, board.snapshot = nil, self:snapshot_id()
  end
  return board
end

local calls = setmetatable({}, { __index = plain.calls })

local function expect(value)
  return function(...) assert.same(value, (must(...))) end
end

function calls.join_ladder(run, board, id)
  local data = run.random(1, 4) == 1 and "d" .. run.random(1, 2) or nil
  return { id, { data = data } }, expect(run.model:join(board, id, data))
end

function calls.swap_places(run, board, id, list)
  local random = run.random
  local loser = #list > 0 and random(1, 5) > 1 and random(list).player_id or random(IDS)
  if loser == id then loser = "nobody" end
  local options = {
    request_id = random(1, 4) == 1 and "r" .. random(1, 2) or nil,
    expect_loser_rank = random(1, 3) == 1 and math.max(1, plain.rank_of(list, loser)) + random({ 0, 0, 1 }) or nil,
  }
  return { id, loser, options }, expect(run.model:swap(board, id, loser, options))
end

function calls.move_entry(run, board, id)
  local random, scopes = run.random, run.model:scopes()
  local to = random({ scopes[#scopes], scopes[random(2, #scopes)] })
  local options = {
    operator = not run.definition.ladder and random(1, 3) == 1 and run.operator() or nil,
    request_id = random(1, 4) == 1 and "r" .. random(1, 2) or nil,
  }
  if run.model:refuses_move(board, id, to) then
    return { id, to, options }, function(...) support.fails("unsupported", "carry", ...) end
  end
  return { id, to, options }, run.expect_removal(run.model:move(board, id, to, options))
end

function calls.get_band(run, board, id, list)
  local _, entry = plain.find(list, id)
  return { id }, expect(entry and run.model:get_band(board, list, entry))
end

function calls.sample(run, _, id, list)
  local first, n = run.random(1, 5), run.random(1, 6)
  local last, allowed, count = run.random({ first, first + 7, 1e9 }), {}, 0
  local bounds, within = {}, list
  if run.random(1, 2) == 1 then
    bounds, within = run:bounds(list)
  end
  for place, entry in ipairs(plain.slice(list, first, last)) do
    if entry.player_id ~= id and plain.find(within, entry.player_id) then
      allowed[entry.player_id], count = { place = place, entry = entry }, count + 1
    end
  end
  return { support.merged(bounds, { first = first, last = last, n = n, exclude = { id } }) }, function(...)
    local drawn, above = must(...), 0
    assert.equal(math.min(n, count), #drawn)
    for _, entry in ipairs(drawn) do
      assert.same(allowed[entry.player_id].entry, entry)
      assert.is_true(allowed[entry.player_id].place > above)
      above = allowed[entry.player_id].place
    end
  end
end

local LISTINGS = { get_entry = true, top_n = true, range = true, around = true, among = true }

-- Asks for `previous_rank`, and checks it before the check of everything else.
function Run:compared(method, board, arguments, check)
  local baseline = { snapshot = self:snapshot_id() }
  if self.definition.period and not board.period and not board.snapshot and self.random(1, 2) == 1 then
    baseline = { period = "previous" }
  end
  local earlier = self.model:earlier_entries(board, baseline, IDS)
  local exists = baseline.period or self.model:snapshot(baseline.snapshot)
  arguments[#arguments + 1] = { compare_to = baseline }
  return function(ok, result)
    for _, entry in ipairs(method == "get_entry" and { must(ok, result) } or must(ok, result)) do
      assert.equal(exists and plain.rank_of(earlier, entry.player_id) or nil, entry.previous_rank)
      entry.previous_rank = nil
    end
    check(ok, result)
  end
end

local WRITES = { set_entry = true, move_entry = true, remove_entry = true, join_ladder = true, swap_places = true }

function Run:call()
  local method = self.random(self.mix)
  local board, id = WRITES[method] and self:board() or self:readable_board(), self.random(IDS)
  if board.teams then id = self.random(self.model:scopes()) end
  local arguments, check = self.calls[method](self, board, id, self.model:list(board))
  if LISTINGS[method] and self.random(1, 2) == 1 then check = self:compared(method, board, arguments, check) end
  return { method, board, support.unpack(arguments) }, check
end

-- What a feature adds to the handler's second argument.
function Run.check_occasion() end

function Run:check_list()
  local expected = {}
  for _, snapshot in ipairs(self.model.snapshots) do
    if snapshot.is_whole then expected[#expected + 1] = { id = snapshot.id, taken_at = snapshot.taken_at } end
  end
  local listed = must(self.lb:list_snapshots(self.name))
  for _, snapshot in ipairs(listed) do
    -- A clock that was set goes on ticking, and a run takes less than ten minutes between steps.
    snapshot.taken_at = snapshot.taken_at - snapshot.taken_at % 600
  end
  assert.same(expected, listed)
end

local steps = setmetatable({ support = require("spec.support.support_steps").support }, { __index = plain.steps })

function steps.pass_time(run)
  local rules, model = run.definition.snapshots, run.model
  if run.definition.journal_s then model:keep_copy(run.now + HOUR / 2) end
  for _ = 1, run.random({ 2, 9, 24, 75 }) do
    run.now = run.now + HOUR
    local is_over = run.definition.closes_at and run.now - DAY >= run.definition.closes_at
    if rules.every and run.now % DAY == NIGHT and not is_over then
      local id = os.date("!%Y-%m-%d", run.now)
      run.model:copy({ id = id, taken_at = run.now, is_scheduled = true, is_due = rules.pay })
    end
    for _, booked in ipairs(model.booked) do
      if booked.taken_at == run.now then model:copy(booked) end
    end
    if run.definition.period and run:is_period_start(run.now) then
      model.week, model.previous_start, model.period_start = model.week + 1, model.period_start, run.now
    end
  end
  model.now = run.now
  must(run.lb:set_time(run.now))
end

function steps.maintain(run)
  must(run.lb:maintain(run.name))
  run.model:maintain()
  run.model:remove_idle()
  run:check_list()
end

-- An erasure also counts expired entries that are still in Redis.
function steps.moderate(run)
  if run.model:has_expired(-1) then
    run.steps.maintain(run)
    run.model:expire()
  end
  plain.steps.moderate(run)
end

function steps.set_profile(run)
  if not run.definition.profiles then return end
  local id, random, profiles = run.random(IDS), run.random, run.model.profiles
  local values, replace =
    random({ false, { name = "名\t\n" .. random(1, 9) }, { ['a":'] = { 1, 2 }, level = random(1, 9) } }),
    random(1, 4) == 1
  must(run.lb:set_profile(run.name, id, values or nil, { replace = replace }))
  profiles[id] = values and support.merged(not replace and profiles[id] or {}, values) or nil
end

function steps.take_snapshot(run)
  run.taken = run.taken + 1
  local id, pay = "雪 " .. run.taken, run.random(1, 3) == 1
  must(run.lb:take_snapshot(run.name, id, { pay = pay }))
  run.model:copy({ id = id, taken_at = run.now, is_due = pay })
  run.model:maintain(id)
  run:check_list()
end

-- Some fall on the night's moment, on a reset, or on each other.
function steps.book(run)
  local booked, random = run.model.booked, run.random
  local last = booked[#booked]
  if last and last.taken_at > run.now and random(1, 4) == 1 then
    assert.is_true(must(run.lb:take_snapshot(run.name, table.remove(booked).id, { at = false })))
    run.model:maintain()
    return run:check_list()
  end
  run.taken = run.taken + 1
  local at = random({ run.now + random(1, 30) * HOUR, run.now + DAY - (run.now - NIGHT) % DAY })
  local snapshot = { id = "rush " .. run.taken, taken_at = at, is_due = random(1, 3) > 1 }
  snapshot.bands = random(1, 2) == 1 and random_bands(random, run.definition) or nil
  assert.is_true(
    must(run.lb:take_snapshot(run.name, snapshot.id, { at = at, pay = snapshot.is_due, bands = snapshot.bands }))
  )
  table.insert(booked, snapshot)
end

function steps.pay_snapshots(run)
  local model, expected, paid, count = run.model, {}, {}, 0
  model:maintain()
  model:remove_idle()
  for _, snapshot in ipairs(model.snapshots) do
    for _, scope in ipairs(snapshot.is_due and snapshot.scope_names or {}) do
      local list = model:payout({ snapshot = snapshot.id, scope = scope })
      expected[snapshot.id .. scope], count = list[1] and list, count + (list[1] and 1 or 0)
    end
    snapshot.is_paid, snapshot.is_due = snapshot.is_paid or snapshot.is_due, false
  end
  local function pay(entries, about)
    local key = about.id .. (about.scope or "")
    paid[key] = paid[key] or {}
    assert.equal(#expected[key], about.count)
    run:check_occasion({ snapshot = about.id, scope = about.scope }, about)
    for _, entry in ipairs(entries) do
      assert.is_true(run.grants:receive("snapshot " .. key, entry))
      table.insert(paid[key], entry)
    end
  end
  assert.equal(count, must(run.lb:settle(run.name, pay, { snapshots = true, page_size = run.random(1, 7) })))
  assert.same(expected, paid)
  model:maintain()
  run:check_list()
end

-- On half of the boards, a first payout finds nothing. From then on no period may expire.
function Run:promise_payouts()
  if self.random(1, 2) == 1 then return end
  assert.equal(0, must(self.lb:settle(self.name, error, { snapshots = false })))
  self.model.pays_periods = true
end

function Run:pay_every_period()
  local model, expected, paid, week_of = self.model, {}, {}, {}
  steps.maintain(self)
  local period = must(self.lb:get_period(self.name))
  for week = model.week, self.definition.period and -1 or model.week, -1 do
    local closes_at = model:period_rule("span") and self.definition.closes_at
    local is_owed = not (model:has_expired(week) or closes_at and self:start_of(week) >= closes_at)
    for _, scope in ipairs(is_owed and model:scopes() or {}) do
      local list = model:payout({ week = week, scope = scope })
      expected[period.id .. "/" .. scope] = list[1] and list
    end
    week_of[period.id] = week
    period = self.definition.period and must(self.lb:get_period({ name = self.name, at = self:start_of(week) - HOUR }))
  end
  must(self.lb:close_board(self.name))
  must(self.lb:close_board({ name = self.name, period = self.definition.period and "previous" }))
  must(self.lb:settle(self.name, function(entries, about)
    local key = about.id .. "/" .. (about.scope or "")
    self:check_occasion({ week = week_of[about.id] }, about)
    for _, entry in ipairs(entries) do
      assert.is_true(self.grants:receive(key, entry))
    end
    paid[key] = support.joined(paid[key] or {}, entries)
  end, { snapshots = false, page_size = self.random(1, 7) }))
  assert.same(expected, paid)
end

function Run:start_of(week)
  local time, left = self.now, self.model.week - week + 1
  while left > 0 do
    time, left = time - HOUR, left - (self:is_period_start(time) and 1 or 0)
  end
  return time + HOUR
end

-- Changes what makes `alter_board` copy the board, and no answer.
function Run:vary_definition()
  if (self.definition.shards or 1) > 1 then self.definition.shards = self.random(2, 5) end
end

-- Each of these three first finishes what is owed.
function steps.clear(run)
  local board = run:board()
  run.model:maintain()
  must(run.lb:clear_board(board))
  run.model:clear(board)
  run:check_list()
end

function steps.alter(run)
  run.model:maintain()
  run:vary_definition()
  must(run.lb:alter_board(run.name, run.definition, { drop = { "teams.top" } }))
  run:check_list()
end

function steps.back_up(run)
  local path = os.tmpname()
  run.model:maintain()
  must(run.lb:export_board(run.name, path))
  must(run.lb:delete_board(run.name, { unpaid = "drop" }))
  must(run.lb:import_board(path))
  os.remove(path)
  run:check_list()
end

function steps.alter_under_calls(run) under_alter(run, { "clear", "take_snapshot", "pages" }) end

function steps.administer(run) steps[run.random({ "clear", "alter", "alter_under_calls", "back_up" })](run) end

local LADDER_MIX = { "remove_entry", "get_entry", "get_rank", "top_n", "range", "around", "among", "percentile" }
for _ = 1, 4 do
  LADDER_MIX[#LADDER_MIX + 1] = "join_ladder"
  LADDER_MIX[#LADDER_MIX + 1] = "swap_places"
end

local STEPS =
  { "pass_time", "pass_time", "maintain", "take_snapshot", "book", "pay_snapshots", "administer", "pages", "unranked" }
for _ = 1, 3 do
  for _, step in ipairs({ "single", "batch", "queued", "moderate", "rows", "set_profile", "support" }) do
    STEPS[#STEPS + 1] = step
  end
end

Run.calls, Run.steps = calls, steps
local MIX = { "get_band", "get_band", "sample", "move_entry" }

local function run_all(_, lb, seed, step_count, fixed, add_rules)
  local random = support.random(seed)
  local definition, operator = random_definition(random, fixed or {})
  local run = setmetatable({ random = random, definition = definition, operator = operator, taken = 0 }, Run)
  if add_rules then add_rules(run) end
  run.model = Arena.new(definition)
  run.mix = support.joined(MIX, definition.ladder and LADDER_MIX or plain.MIX)
  run:begin(lb, ("arena{%d}/%d"):format(seed, definition.shards or (definition.ladder and 0 or 1)))
  run:promise_payouts()
  for _ = 1, step_count do
    local step = random(STEPS)
    steps[definition.ladder and step == "rows" and "batch" or step](run)
  end
  steps.pay_snapshots(run)
  run:pay_every_period()
end

-- Call it to make a run. `add_rules` may change it before it begins. Its parts are for runs
-- that know more features.
local parts =
  { MIX = MIX, Run = Run, STEPS = STEPS, calls = calls, steps = steps, random_definition = random_definition }
parts.LISTINGS = LISTINGS
return setmetatable(parts, { __call = run_all })
