-- `arena_run` for boards with teams.
local Arena = require("spec.support.arena_model")
local Teams = require("spec.support.teams_model")
local arena = require("spec.support.arena_run")
local assert = require("luassert")
local plain = require("spec.support.model_run")
local support = require("spec.support")

local must = support.must_without_times
local SCOPES = Teams.scopes()

local Run = setmetatable({}, { __index = arena.Run })
Run.__index = Run

function Run:board() return support.merged(arena.Run.board(self), { scope = self.random(SCOPES) }) end

function Run:readable_board()
  local board = arena.Run.readable_board(self)
  if self.random(1, 3) > 1 then
    board.scope, board.teams = nil, true
  end
  return board
end

function Run:fields(may_be_negative, operator)
  local fields = arena.Run.fields(self, may_be_negative, operator)
  fields.f1 = fields.f1 and self.random(may_be_negative and -2 or 0, 3)
  return fields
end

local TEAMS = { true, { top = 1 }, { top = 3 } }

function Run:vary_definition()
  for _, snapshot in ipairs(self.model and self.model.snapshots or {}) do
    if snapshot.is_due then return end
  end
  self.definition.teams = self.random(TEAMS)
end

function Run:check_occasion(board, about)
  local _, team = plain.find(self.model:list(support.merged(board, { teams = true })), about.scope)
  assert.same({ team.rank, team.fields.f1 }, { about.team_rank, about.team_total })
end

Run.calls = setmetatable({}, { __index = arena.calls })

function Run.calls.rank_for_fields(run, board, id, list)
  if not board.teams then return arena.calls.rank_for_fields(run, board, id, list) end
  local total, rank = run.random(0, 12), 1
  for place, team in ipairs(list) do
    if team.fields.f1 > total then rank = (run.definition.ranking == "dense" and team.rank or place) + 1 end
  end
  return { { f1 = total } }, function(...) assert.equal(rank, must(...)) end
end

local steps = setmetatable({}, { __index = arena.steps })

function steps.badge(run)
  local scope, badge = run.random(SCOPES), run.random({ "lion", "龙", false }) or nil
  must(run.lb:set_data({ name = run.name, teams = true }, scope, badge))
  run.model.badges[scope] = badge
end

function steps.totals(run)
  local board = support.merged(run:readable_board(), { teams = true })
  board.scope = nil
  assert.same(run.model:list(board), must(run.lb:top_n(board, 10)))
end

local STEPS = support.joined(arena.STEPS, { "badge", "totals", "totals", "totals", "totals" })

return function(lb, seed, step_count, add_rules)
  local random = support.random(seed)
  local definition, operator = arena.random_definition(random, {})
  definition.fields[1].order, definition.max_entries, definition.snapshots.top = "desc", nil, nil
  if definition.period and random(1, 2) == 1 then definition.period = { every = "week", keep = 1 } end
  local run = setmetatable({ random = random, definition = definition, operator = operator, taken = 0 }, Run)
  run:vary_definition()
  if add_rules then add_rules(run) end
  run.model = setmetatable(Arena.new(definition), Teams)
  run.model.definition, run.model.badges = definition, {}
  run.mix = support.joined(arena.MIX, plain.MIX, { "move_entry", "move_entry" })
  run:begin(lb, ("teams{%d}"):format(seed))
  run:promise_payouts()
  for _ = 1, step_count do
    steps[random(STEPS)](run)
  end
  steps.pay_snapshots(run)
  run:pay_every_period()
end
