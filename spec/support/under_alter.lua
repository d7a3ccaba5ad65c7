-- A step for a run of the model: another process rebuilds the board, and between its requests the run goes on.
local assert = require("luassert")
local faults = require("spec.support.faults")
local stepped = require("spec.support.stepped")
local support = require("spec.support")

local must = support.must
local STEPS = { "single", "single", "batch", "queued", "queued", "moderate", "moderate", "set_profile", "support" }
local MOST_STEPS, MOST_RARE_STEPS = 25, 3

local function servers_of(config)
  local servers = {}
  for at, address in ipairs(config.cluster or { "127.0.0.1:" .. config.port }) do
    servers[at] = { host = "127.0.0.1", port = tonumber(address:match("%d+$")), config = config }
  end
  return servers
end

-- Whether every shard takes writes into its log. Otherwise a call would wait for the job, which is stalled.
local function is_logging(run)
  local logging = 0
  for _, state in ipairs(faults.keys(servers_of(support.configs[run.lb]), "*:state")) do
    logging = logging + (support.raw(state.server, "HGET", state.name, "open"):find("^log:") and 1 or 0)
  end
  return logging == (run.definition.shards or 1)
end

-- Returns how many steps were made.
local function go_on(run, job, rare_steps)
  local made, rare = 0, 0
  while made < MOST_STEPS and job:run_to(job.sent + run.random(1, 5)) do
    if is_logging(run) then
      -- So the process learns of the log. A batch that was sent again for that could show a read its later writes.
      if made == 0 then must(run.lb:set_data(run.name, "nobody", nil)) end
      local is_rare = rare < MOST_RARE_STEPS and run.random(1, 8) == 1
      local step = run.random(is_rare and rare_steps or STEPS)
      run.steps[step](run)
      made, rare = made + 1, rare + (is_rare and 1 or 0)
      -- The job now starts again, and drops the snapshots that are not kept at a moment that the model cannot know.
      if step == "take_snapshot" then break end
    end
  end
  return made
end

local function unused_key(definition)
  if not definition.profiles then return "profiles", true end
  if not (definition.journal_s or definition.ladder) then return "journal_s", 86400 end
  local has_span = type(definition.period) == "table" and definition.period.span
  if not (definition.idle_s or has_span) then return "idle_s", 300 * 86400 end
end

-- `rare_steps` names further steps that this kind of run has.
return function(run, rare_steps)
  local definition, config = run.definition, support.configs[run.lb]
  local unused, value = unused_key(definition)
  run.model:maintain()
  -- Taking that key away again needs a copy, and changes no answer.
  if unused then must(run.lb:alter_board(run.name, support.merged(definition, { [unused] = value }))) end
  local wanted = support.merged(definition)
  if (definition.shards or 1) > 1 and not definition.league then wanted.shards = run.random(2, 5) end
  local is_copied = unused or wanted.shards ~= definition.shards

  local job = stepped(
    "lb:alter_board(given.name, given.definition, { drop = { given.unused or nil } })",
    { config = config, now = run.now, name = run.name, definition = wanted, unused = unused }
  )
  local ok, made = pcall(go_on, run, job, rare_steps)
  if not ok then
    job:kill()
    error(made, 0)
  end
  must(job:finish())
  assert.is_true(made > 0 or not is_copied)
  definition.shards = wanted.shards
  run.model:maintain()
  must(run.lb:alter_board(run.name, definition))
  run:check_list()
end
