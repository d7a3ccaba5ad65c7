-- Drives a random board with random calls, in Redis and in the model, and compares every answer.
local Grants = require("spec.support.grants")
local Model = require("spec.support.model")
local assert = require("luassert")
local support = require("spec.support")

local must = support.must_without_times
local IDS =
  { "a", "b", "B", "ab", "a\0", "\255\255", "\0", "{x}", "玩家", "42", "p:1", "p:10", "p:2", ("z"):rep(256) }
for n = 1, 26 do
  IDS[#IDS + 1] = "n" .. n
end
local OPERATORS = { "set", "update", "best", "add" }
local WEDNESDAY = 1798027200

local function random_definition(random, fixed)
  local capped = random(1, 5) == 1 and fixed.operator ~= "add"
  local definition
  -- A board with a carry refuses a call's "best".
  local function operator()
    local chosen = OPERATORS[random(1, capped and 3 or 4)]
    for _, field in ipairs(definition and chosen == "best" and definition.fields or {}) do
      if field.carry then return "update" end
    end
    return chosen
  end
  local fields, typed, per_field = {}, random(1, 2) == 1, random(1, 3) == 1
  for index = 1, random({ 1, 1, 2, 2, 3, 4 }) do
    local kind = typed and random({ {}, { type = "number" }, { type = "int64" }, { bits = 3 }, { bits = 40 } }) or {}
    fields[index] = support.merged(kind, { name = "f" .. index, order = random({ "asc", "desc" }) })
    fields[index].operator = per_field and random(1, 2) == 1 and operator() or nil
  end
  definition = support.merged({
    fields = fields,
    operator = operator(),
    tiebreak = random({ "player_id", "player_id", "earliest", "latest" }),
    ranking = ({ "ordinal", "competition", "dense" })[random(1, (fixed.shards or 1) > 1 and 2 or 3)],
    period = random(1, 2) == 1 and "week" or nil,
    -- With room for every player, so that the cap hides entries and forgets none.
    max_entries = capped and random(5, 12) or nil,
    spare_factor = 10,
  }, fixed)
  return definition, operator
end

-- Gives the sums a start and bounds, and perhaps a carry. Call it once the definition has its period.
local function add_ratings(random, definition)
  local has_span = type(definition.period) == "table" and definition.period.span
  for _, field in ipairs(definition.fields or {}) do
    if (field.operator or definition.operator) == "add" then
      field.start, field.floor, field.ceiling =
        random(1, 3), random({ false, 0 }) or nil, random({ false, 4, 7 }) or nil
      local may_carry = definition.period and not has_span and not definition.league and field.type ~= "int64"
      field.carry = may_carry and random({ false, 0, 0.25, 0.5, 0.75, 1 }) or nil
    end
  end
end

local function slice(list, first, last)
  local part = {}
  for place = math.max(first, 1), math.min(last, #list) do
    part[#part + 1] = list[place]
  end
  return part
end

local function find(list, id)
  for place, entry in ipairs(list) do
    if entry.player_id == id then return place, entry end
  end
end

local function rank_of(list, id)
  local _, entry = find(list, id)
  return entry and entry.rank or 0
end

local Run = {}
Run.__index = Run

function Run:board()
  local periodic = self.definition.period ~= nil
  return {
    name = self.name,
    scope = self.random(1, 4) == 1 and "g{1}" or nil,
    period = periodic and self.random(1, 4) == 1 and "previous" or nil,
  }
end

-- Some descending fields are left out, and under `add` some that are sums. At least one is given.
function Run:fields(may_be_negative, operator)
  local fields, last = {}, self.definition.fields[#self.definition.fields]
  for _, field in ipairs(self.definition.fields) do
    local range = self.model.ranges[field.name]
    local is_sum = operator == "add" and (field.operator or self.definition.operator) == "add"
    if self.random(1, 6) > 1 or field.order == "asc" and not is_sum or field == last and not next(fields) then
      fields[field.name] = self.random((may_be_negative or range.min < 0) and -2 or 0, 3)
      if range.max > 1e300 and self.random(1, 5) == 1 then fields[field.name] = fields[field.name] + 0.25 end
      if field.floor and (operator or "add") ~= "add" then fields[field.name] = math.abs(fields[field.name]) end
    end
  end
  return fields
end

-- They mostly rise, so that most writes count.
function Run:version()
  if not self.definition.versions then return nil end
  self.last_version = (self.last_version or -20) + 1
  return self.last_version - self.random({ 0, 0, 30, 300 })
end

function Run:version_of_removal() return self.random(1, 2) == 1 and self:version() or nil end

function Run:expectation()
  if not self.expects or self.random(1, 5) > 1 then return nil end
  local field = self.random(self.definition.fields).name
  return self.random({ false, {}, { [field] = self.random(0, 3) } })
end

function Run:options()
  local random = self.random
  return {
    version = self:version(),
    expect = self:expectation(),
    max_attempts = self.definition.max_attempts and random(1, 4) == 1 and random(0, 9) or nil,
    operator = random(1, 3) == 1 and self.operator() or nil,
    data = random(1, 5) == 1 and "d" .. random(1, 3) or nil,
    request_id = random(1, 5) == 1 and "r" .. random(1, 2) or nil,
    with_rank = random(1, 3) == 1 or nil,
  }
end

function Run.overtaken() return nil end

local FAILURES = { closed = "period_closed", not_open = "not_open" }

function Run.is_failure(status) return status == nil or FAILURES[status] ~= nil end

-- Whether the model says that the call fails, which is then checked.
function Run.check_failure(status, ...)
  if Run.is_failure(status) then
    support.fails(FAILURES[status] or "out_of_range", status and {} or "does not fit", ...)
  end
  return Run.is_failure(status)
end

function Run.expect_removal(outcome)
  return function(...)
    if not Run.check_failure(outcome, ...) then
      assert.same(outcome == "stale" and { false, "stale" } or { outcome }, { must(...) })
    end
  end
end

-- Each of these makes a call as a batch would hold it, applies it to the model, and returns a check of the answer.
local calls = {}

function calls.set_entry(run, named, id)
  local options, model = run:options(), run.model
  local board = model:follow(named, id)
  -- Other players' writes may pass one that follows a move, so among them the new team is named.
  if not run.is_alone then
    named.scope, board = board.scope, named
  end
  local list = model:list(board)
  local all_add = options.operator == "add"
  local fields = run:fields(all_add, options.operator)
  options.overtaken = run:overtaken()
  local status, with_rank = model:write(board, id, fields, options), options.with_rank or options.overtaken
  local entry, after = not model.banned[id] and model:ranking(board)[id], model:list(board)
  local attempts_left = model:attempts_left(board, id, options)
  local overtaken = options.overtaken and model:overtaken(board, id, slice(list, 1, options.overtaken))
  return { id, fields, options }, function(ok, result)
    if run.check_failure(status, ok, result) then return end
    assert.same({
      status = status,
      scope = board ~= named and board.scope or nil,
      fields = entry and entry.fields or nil,
      period = must(run.lb:get_period(board)).id,
      rank = with_rank and rank_of(after, id),
      previous_rank = with_rank and rank_of(list, id),
      overtaken = overtaken,
      attempts_left = attempts_left,
    }, must(ok, result))
  end
end

local function expect(value)
  return function(...) assert.same(value, (must(...))) end
end

function calls.remove_entry(run, board, id)
  local version = run:version_of_removal()
  return { id, version and { version = version } }, run.expect_removal(run.model:remove(board, id, version))
end

function calls.get_entry(_, _, id, list) return { id }, expect((select(2, find(list, id)))) end
function calls.get_unranked(run, board, id, list)
  local model = run.model
  local expected, stored = select(2, find(list, id)), model:ranking(board)[id]
  if not expected and not model.banned[id] then
    expected = { player_id = id, rank = 0, data = stored and stored.data, profile = model.profiles[id] }
    expected.fields = stored and stored.fields or model:start(board, id)
    for _, field in ipairs(stored and {} or run.definition.fields) do
      local is_unknown = field.order == "asc" and (field.operator or run.definition.operator) ~= "add"
      if is_unknown then expected.fields[field.name] = nil end
    end
  end
  if expected then expected.attempts_left = model:attempts_left(board, id, {}) end
  return { id, { unranked = true } }, expect(expected)
end

function calls.get_rank(_, _, id, list) return { id }, expect(rank_of(list, id)) end

function calls.top_n(run, _, _, list)
  local n = run.random(1, 45)
  return { n }, expect(slice(list, 1, n))
end

function calls.range(run, _, _, list)
  local first = run.random(1, #list + 2)
  local last = first + run.random(0, 9)
  return { first, last }, expect(slice(list, first, last))
end

function calls.around(run, _, id, list)
  local n, place = run.random(1, 12), find(list, id)
  local first = place and math.max(1, math.min(place - math.floor(n / 2), #list - n + 1))
  return { id, n }, expect(place and slice(list, first, first + n - 1) or {})
end

function calls.among(run, _, _, list)
  local ids, wanted, found = {}, {}, {}
  for index = 1, run.random(0, 15) do
    ids[index] = run.random(IDS)
    wanted[ids[index]] = true
  end
  for _, entry in ipairs(list) do
    found[#found + 1] = wanted[entry.player_id] and entry or nil
  end
  return { ids }, expect(run.model:numbered(found, "group_rank"))
end

-- Random bounds on the first field, and the entries within them.
function Run:bounds(list)
  local function bound() return self.random({ false, -1e300, -1, 0, 0.5, 1, 2, 3.25, 7, math.huge }) or nil end
  if self.definition.ladder then return {}, list end
  local min, max, within = bound(), bound(), {}
  for _, entry in ipairs(list) do
    local is_within = entry.fields.f1 >= (min or -math.huge) and entry.fields.f1 <= (max or math.huge)
    within[#within + 1] = is_within and entry or nil
  end
  return { min = min, max = max }, within
end

function calls.count(run, _, _, list)
  local bounds, within = run:bounds(list)
  return { bounds }, expect(#within)
end

function calls.percentile(run, board, id, list)
  local count = board.snapshot and run.model:count_before_top(board) or #list
  local rank, below = rank_of(list, id), count - #list
  for _, entry in ipairs(list) do
    below = below + (entry.rank > rank and 1 or 0)
  end
  return { id }, expect(rank > 0 and below * 100 / count or nil)
end

function calls.rank_for_fields(run, board, _, list)
  local fields = run:fields()
  return { fields }, expect(run.model:rank_for(board, list, fields))
end

local MIX = {
  "remove_entry",
  "get_entry",
  "get_rank",
  "top_n",
  "range",
  "around",
  "among",
  "count",
  "percentile",
  "rank_for_fields",
}
for _ = 1, 8 do
  MIX[#MIX + 1] = "set_entry"
end

function Run:call()
  local method, board = self.random(MIX), self:board()
  local arguments, check = calls[method](self, board, self.random(IDS), self.model:list(board))
  return { method, board, support.unpack(arguments) }, check
end

local steps = {}

function steps.unranked(run)
  local board = run:board()
  if run.definition.ladder then return end
  local arguments, check = calls.get_unranked(run, board, run.random(IDS), run.model:list(board))
  check(run.lb:get_entry(board, support.unpack(arguments)))
end

function steps.single(run)
  run.is_alone = true
  local call, check = run:call()
  run.is_alone = false
  check(run.lb[call[1]](run.lb, support.unpack(call, 2)))
end

function steps.batch(run)
  local batch, checks = {}, {}
  for index = 1, run.random(1, 12) do
    batch[index], checks[index] = run:call()
  end
  for index, outcome in ipairs(must(run.lb:batch(batch))) do
    checks[index](outcome[1], outcome[2], outcome[3])
  end
end

function steps.queued(run)
  local tickets, checks = {}, {}
  for index = 1, run.random(1, 12) do
    local call
    call, checks[index] = run:call()
    tickets[index] = must(run.lb.async[call[1]](support.unpack(call, 2)))
  end
  for index, ticket in ipairs(tickets) do
    checks[index](ticket:wait())
  end
end

function steps.rows(run)
  local board, rows, failed, ignored, operator = run:board(), {}, {}, nil, run.operator()
  local count = run.random(1, 25)
  for index = 1, count do
    local options = run:options()
    rows[index] = support.merged(options, { player_id = run.random(IDS), fields = run:fields(false, operator) })
    rows[index].operator, rows[index].with_rank, options.operator = nil, nil, operator
    local id = rows[index].player_id
    while index < count and run.model:follow(board, id) ~= board do
      id = run.random(IDS)
    end
    rows[index].player_id = id
    local status = run.model:write(run.model:follow(board, id), id, rows[index].fields, options)
    if run.is_failure(status) then failed[#failed + 1] = index end
    if status == "stale" or status == "no_attempts" or status == "banned" or status == "duplicate" then
      ignored = support.merged(ignored or {}, { [index] = status })
    end
  end
  local ok, result, statuses = run.lb:set_entries(board, rows, { operator = operator })
  assert.same(#failed > 0 and { failed } or { #rows, ignored }, ok and { result, statuses } or { result.rows })
end

function steps.pages(run)
  local board, limit = run:board(), run.random(2, 9)
  local list, bounds, page = run.model:list(board), {}, nil
  if run.random(1, 2) == 1 then
    bounds, list = run:bounds(list)
  end
  for first = 1, math.max(#list, 1), limit do
    page = must(run.lb:page(board, support.merged(bounds, { limit = limit, cursor = page and page.next })))
    assert.same(slice(list, first, first + limit - 1), page.entries)
  end
  assert.is_nil(page.next)
  for last = #list - #page.entries, 1, -limit do
    page = must(run.lb:page(board, support.merged(bounds, { limit = limit, cursor = assert(page.previous) })))
    assert.same(slice(list, last - limit + 1, last), page.entries)
  end
  assert.is_nil(page.previous)
end

-- Not `next`, whose order differs from one process to the next, so that a seed would not repeat.
local function first_banned(model)
  for _, id in ipairs(IDS) do
    if model.banned[id] then return id end
  end
end

function steps.moderate(run)
  local lb, model, id, choice = run.lb, run.model, run.random(IDS), run.random(1, 6)
  if choice <= 2 then
    must(lb:ban_player(run.name, id))
    model:ban(id)
  elseif choice <= 4 then
    id = first_banned(model) or id
    must(lb:unban_player(run.name, id))
    model:unban(id)
  elseif choice == 5 then
    must(lb:set_data(run.name, id, "renamed"))
    model:set_data(id, "renamed")
  else
    assert.equal(model:erase(id), must(lb:erase_player(id, { boards = { run.name } })))
  end
  assert.equal(model.banned[id] or false, must(lb:is_banned(run.name, id)))
end

function Run:settle()
  local paid, expected, count = {}, {}, 0
  local period = self.definition.period and "previous" or nil
  if not period then must(self.lb:close_board(self.name)) end
  for _, scope in ipairs({ false, "g{1}" }) do
    local list = self.model:list({ period = period, scope = scope or nil })
    if #list > 0 then
      expected[scope], count = list, count + 1
    end
  end
  assert.equal(
    count,
    must(self.lb:settle(self.name, function(entries, about)
      local scope = about.scope or false
      paid[scope] = paid[scope] or {}
      assert.equal(#expected[scope], about.count)
      for _, entry in ipairs(entries) do
        assert.is_true(self.grants:receive(about.id .. "/" .. (about.scope or ""), entry))
        table.insert(paid[scope], entry)
      end
    end, { page_size = self.random(1, 7) }))
  )
  assert.same(expected, paid)
end

local STEPS = { "single", "single", "single", "single", "batch", "queued", "rows", "pages", "moderate", "unranked" }

-- Creates the board, and sets the clock: by default to a Wednesday noon.
function Run:begin(lb, name)
  self.lb, self.name, self.now, self.grants = lb, name, self.now or WEDNESDAY, Grants.new()
  self.model.now, self.model.period_start, self.model.previous_start = self.now, self.period_start, self.previous_start
  must(lb:set_time(self.now))
  must(lb:create_board(name, self.definition))
  self.model.ranges = must(lb:describe_board(name)).ranges
  for _, range in pairs(self.model.ranges) do
    range.min, range.max = tonumber(range.min), tonumber(range.max)
  end
end

local function run_all(_, lb, seed, step_count, fixed, prefix)
  local random = support.random(seed)
  local definition, operator = random_definition(random, fixed or {})
  local name = (prefix or "") .. random({ "model", "{model}", "a{b", "}{}" }) .. seed .. "/" .. (definition.shards or 1)
  local run = setmetatable({ random = random, definition = definition, operator = operator }, Run)
  if seed % 2 == 0 then add_ratings(random, definition) end
  run.model = Model.new(definition)
  run:begin(lb, name)
  for _ = 1, step_count do
    steps[random(STEPS)](run)
  end
  run:settle()
end

-- Call it to make a run. Its parts are for runs that know more features.
local parts = { IDS = IDS, MIX = MIX, Run = Run, calls = calls, steps = steps, random_definition = random_definition }
parts.find, parts.rank_of, parts.slice, parts.add_ratings = find, rank_of, slice, add_ratings
return setmetatable(parts, { __call = run_all })
