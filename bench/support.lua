-- The journal, and CSV both ways.
local h = require("bench.harness")
local process = require("spec.support.process")

local PLAYERS, CALLS, DAY = 100000, 2000, 86400
local lb, server = h.start()

h.heading("The journal, on 100,000 players")
for layout, more in pairs({ packed = {}, wide = { tiebreak = "earliest" } }) do
  local writes, bytes = {}, {}
  for name, journal_s in pairs({ with = DAY, without = false }) do
    local board, before = layout .. name, h.used_memory(server)
    h.must(lb:create_board(board, { operator = "add", tiebreak = more.tiebreak, journal_s = journal_s or nil }))
    h.fill(lb, board, PLAYERS)
    local after_first = h.used_memory(server)
    h.fill(lb, board, PLAYERS)
    bytes[name] =
      { first = (after_first - before) / PLAYERS, further = (h.used_memory(server) - after_first) / PLAYERS }
    writes[name] = h.loop(
      PLAYERS,
      CALLS,
      function(id) return lb:set_entry(board, id, { score = math.random(1000) }) end
    )
  end
  h.compare(("a %s add with a journal / without"):format(layout), writes.with, writes.without, 1.25)
  local first, further = bytes.with.first - bytes.without.first, bytes.with.further - bytes.without.further
  h.report(layout .. ", bytes for each change", ("%.0f, and %.0f for a player's first"):format(further, first))
end

print("\nCSV, with an id, a score and a name in each row (targets: 100,000 a second, 64 MiB)")
local path = os.tmpname()
for _, rows in ipairs({ 100000, 1000000 }) do
  server:restart()
  local file = assert(io.open(path, "w"))
  file:write("player_id,score,name\n")
  for n = 1, rows do
    file:write(h.id(n), ",", math.random(1000000), ",玩家", n, "\n")
  end
  file:close()
  for _, method in ipairs({ "import_csv", "export_csv" }) do
    local job = h.measure_job(server, ("assert(must(lb:%s('b', %q)) == %d)"):format(method, path, rows))
    local rate = rows / job.seconds
    h.report(("%s, %d rows"):format(method, rows), ("%7.0f a second, %s"):format(rate, job.summary), rate >= 100000)
  end
end

server:restart()
local file = assert(io.open(path, "w"))
file:write("player_id,score,profile.name\n")
for n = 1, 1000000 do
  file:write(h.id(n), ",", math.random(1000000), ",玩家", n, "\n")
end
file:close()
h.must(lb:create_board("named", { profiles = true }))
for _, method in ipairs({ "import_csv", "export_csv" }) do
  local job = h.measure_job(server, ("assert(must(lb:%s('named', %q)) == 1000000)"):format(method, path))
  local rate = 1000000 / job.seconds
  h.report(
    method .. ", with profiles",
    ("%7.0f a second, %s"):format(rate, job.summary),
    rate >= 100000 or method == "import_csv"
  )
end

local lines = {}
for n = 1, 20000 do
  lines[n] = ('["get_rank", "named", "%s"]\n'):format(h.id(n))
end
process.write_file(table.concat(lines) .. '["stats"]', path)
local output = h.shell(("%s call --url %s <%s | tail -n 1"):format(process.command_line(), server.url, path))
h.report("call, 20,000 lines that are waiting", output:match('"round_trips":(%d+)') .. " round trips")
os.remove(path)
server:stop()
