-- Steps for a run of the model: corrections, reverts, and finding a player.
--
-- The model has no journal. It keeps a copy of the board from each time that the clock moved on, and a revert takes the
-- player's entries from such a copy.
local assert = require("luassert")
local plain = require("spec.support.model_run")
local support = require("spec.support")

local must, steps = support.must_without_times, {}

local function board_of(key)
  local week, scope = key:match("^([^:]*):(.*)")
  return { week = tonumber(week), scope = scope ~= "" and scope or nil }
end

local function is_final(model, week, id)
  return model.definition.league
    and (model:period(week).is_closed or model:is_closed_to(week, id) and not model:awaits_result(week, id))
end

local function are_same(model, one, other)
  if not (one and other) then return one == other end
  local has_same_time = one.stamp == other.stamp or model.definition.tiebreak == "player_id"
  return model:are_equal(one.fields, other.fields) and one.data == other.data and has_same_time
end

local function correct_in(model, board, id, fields)
  local ranking = model:ranking(board)
  local old = ranking[id]
  if not fields or old and model:are_equal(fields, old.fields) then
    ranking[id] = fields and old or nil
    return ranking[id] ~= old
  end
  model:store(board, id, fields, { operator = "set" })
  model:counter(board, id).moved_to = nil
  return true
end

-- What a later period of a span becomes, if it changes.
local function lowered(model, board, id, later, old, right)
  if not model:is_better(later, right) then return nil end
  if board.period ~= "previous" then return right end
  if not (old and model:is_better(old.fields, right)) then return nil end
  -- The last period that a write reaches has only this week's.
  local since = model:ranking({ week = model.week + model:period_rule("span") - 1, scope = board.scope })[id]
  local earlier, kept, operators = support.merged(later), support.merged(right), {}
  for _, field in ipairs(model.definition.fields) do
    local name, operator = field.name, field.operator or model.definition.operator or "set"
    operators[operator] = true
    if operator == "add" then
      local won = since and since.fields[name] - (field.start or 0) or 0
      earlier[name], kept[name] = later[name] - won, (right[name] or 0) + won
    elseif later[name] ~= old.fields[name] then
      earlier[name], kept[name] = right[name], later[name]
    end
  end
  if operators.add then return model:is_better(earlier, right) and kept or nil end
  if model:is_better(later, old.fields) or not (operators.best or model:are_equal(later, old.fields)) then
    return nil
  end
  if since and not model:is_better(later, since.fields) then return nil end
  return since and model:is_better(since.fields, right) and since.fields or right
end

-- Whether the player has written since this period of a span, to a field that a bound may have stopped.
local function hides_what_was_won(model, board, id)
  local span = board.period == "previous" and model:period_rule("span")
  local since = span and model:ranking({ week = model.week + span - 1, scope = board.scope })[id]
  for _, field in ipairs(since and model.definition.fields or {}) do
    if field.floor or field.ceiling then return true end
  end
  return false
end

function steps.correct(run)
  local model, board, id = run.model, run:board(), run.random(plain.IDS)
  local fields = not run.definition.ladder and run.random(1, 4) > 1 and run:fields()
  local ok, result = run.lb:correct_entry(board, id, fields)
  if run.definition.league then
    if not model:period(model:week_of(board)).seats[id] then
      assert.same({ not fields, fields and "invalid_args" }, { ok, result and result.code })
      return
    end
    if is_final(model, model:week_of(board), id) then return support.fails("period_closed", "final", ok, result) end
    board = model:resolve(board, id)
  end
  local has_changed, old = false, model:ranking(board)[id]
  fields = fields and support.merged(old and old.fields or model:start(board, id), fields)
  if fields and old and model:is_better(old.fields, fields) and hides_what_was_won(model, board, id) then
    return support.fails("unsupported", "floor", ok, result)
  end
  for at, reached in ipairs(model:reached(board, not fields)) do
    local entry = model:ranking(reached)[id]
    local wanted = fields
    if at > 1 and fields then wanted = entry and lowered(model, board, id, entry.fields, old, fields) end
    if wanted or not fields then has_changed = correct_in(model, reached, id, wanted) or has_changed end
  end
  assert.equal(has_changed, must(ok, result))
end

local function revert_snapshots(model, id, copy)
  for _, snapshot in ipairs(model.snapshots) do
    for scope, ranking in pairs(snapshot.taken_at > copy.since and not snapshot.is_paid and snapshot.scopes or {}) do
      local was = (copy.rankings[snapshot.week .. ":" .. scope] or {})[id]
      ranking[id] = was and model:qualifies(was.fields) and support.merged(was) or nil
    end
  end
end

function steps.revert(run)
  local model = run.model
  if not run.definition.journal_s or #model.copies == 0 then return end
  -- A revert builds what is owed only if it has something to undo.
  run.steps.maintain(run)
  local copy = model.copies[math.max(1, #model.copies - run.random(0, 3))]
  for _ = 1, 5 do
    local id, count = run.random(plain.IDS), 0
    if copy.since < run.now - run.definition.journal_s then
      return support.fails("out_of_range", "reaches back only", run.lb:revert_player(run.name, id, copy.since))
    end
    local left, joined = {}, {}
    for key, ranking in pairs(model.rankings) do
      local week, was = board_of(key).week, (copy.rankings[key] or {})[id]
      if not are_same(model, ranking[id], was) and not model:has_expired(week) and not is_final(model, week, id) then
        if not was then left[#left + 1] = board_of(key) end
        if was and not ranking[id] then joined[week] = support.joined(joined[week] or {}, { board_of(key).scope }) end
        ranking[id], count = was and support.merged(was, { written_at = run.now }), count + 1
        if was then model:counter(board_of(key), id).moved_to = nil end
      end
    end
    for _, team in ipairs(run.definition.teams and left or {}) do
      if #(joined[team.week] or {}) == 1 then model:move(team, id, joined[team.week][1], {}) end
    end
    assert.equal(count, #must(run.lb:revert_player(run.name, id, copy.since, { preview = true })))
    assert.equal(count, must(run.lb:revert_player(run.name, id, copy.since)))
    revert_snapshots(model, id, copy)
  end
end

function steps.find_player(run)
  local model, id, expected, found = run.model, run.random(plain.IDS), {}, {}
  local function line(scope, rank, entry, is_hidden)
    local value = not run.definition.ladder and entry.fields.f1 or 0
    return ("%s %d %.2f %s %s"):format(scope or "", rank, value, tostring(entry.data), tostring(is_hidden))
  end
  for key, ranking in pairs(model.rankings) do
    local board = board_of(key)
    if ranking[id] and board.week <= model.week and not model:has_expired(board.week) then
      expected[#expected + 1] = line(board.scope, model:rank(board, id), ranking[id], model.banned[id] or false)
    end
  end
  for at, entry in ipairs(must(run.lb:find_player(id, { boards = { run.name } }))) do
    found[at] = line(entry.scope, entry.rank, entry, entry.hidden)
  end
  table.sort(expected)
  table.sort(found)
  assert.same(expected, found)
end

function steps.support(run) steps[run.random({ "correct", "revert", "revert", "find_player" })](run) end

return steps
