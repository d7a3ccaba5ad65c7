---@meta _
-- The API, for editors. Nothing loads this file. `docs/api.md` has the details.
-- Each method returns `true` and its result, or `false` and an error.

---@alias shield.leaderboard.ErrorCode
---| "invalid_args" | "out_of_range" | "invalid_config" | "module_unavailable" | "connection_failed"
---| "lb_query_failed" | "board_conflict" | "board_not_found" | "board_busy" | "period_closed"
---| "handler_failed" | "io_failed" | "queue_full" | "unsupported" | "not_open"

---@class shield.leaderboard.Error
---@field code shield.leaderboard.ErrorCode
---@field message string
---@field retryable boolean The same call may succeed later, and is safe to repeat.
---@field maybe_applied boolean A write was sent and not answered.
---@field rows? integer[] The rows of `set_entries` to send again.
---@field maybe_applied_rows? integer[] Those that were sent and not answered.
---@field rankings? { id: string, scope?: string, message: string }[] The rankings that `settle` failed to pay.

---@class shield.leaderboard.Config
---@field host? string
---@field port? integer
---@field db? integer
---@field username? string
---@field password? string
---@field url? string
---@field cluster? string[]
---@field sentinel? { master: string, nodes: string[], username?: string, password?: string }
---@field tls? boolean|{ ca_file?: string, cert_file?: string, key_file?: string, server_name?: string }
---@field connect_timeout_ms? integer
---@field command_timeout_ms? integer
---@field pool_size? integer
---@field queue_limit? integer
---@field queue_retry_ms? integer
---@field read_from? "master"|"replica" Where entries are read. Default "master".
---@field replicas? string[] Each as "host:port", for a single master.
---@field strict? boolean
---@field testing? boolean After `set_time`, boards that were created on the real clock may be changed too.
---@field compat? "shield"
---@field realm? shield.leaderboard.Id Every proxy on the instance is within this realm.

---@alias shield.leaderboard.Binding string|shield.leaderboard.Config A binding's name, a URL, or settings.
---@alias shield.leaderboard.Id string|integer
---@alias shield.leaderboard.Fields table<string, number|boolean|string>
---@alias shield.leaderboard.Operator "set"|"update"|"best"|"add"
---@alias shield.leaderboard.Order "desc"|"asc"
---@alias shield.leaderboard.Every
---| "total" | "hour" | "day" | "week" | "month" | "quarter" | "season" | "year"
---| { days: integer, from: string }
---@alias shield.leaderboard.Progress fun(done: integer, total: integer)

---@class shield.leaderboard.Ranking
---@field name string
---@field period? string|integer "current", "previous" or an id such as "2026-W52".
---@field at? number A Unix time, in place of `period`.
---@field snapshot? shield.leaderboard.Id "latest" or a snapshot's id, in place of `period`.
---@field scope? shield.leaderboard.Id
---@field player? shield.leaderboard.Id In a league, this player's group.
---@field teams? boolean The ranking of the teams.
---@field realms? shield.leaderboard.Id[] Reads the board of this name in each of these realms as one ranking.
---@field scopes? shield.leaderboard.Id[] Reads these scopes as one ranking.

---@alias shield.leaderboard.All { all: true } Every board of the realm.

---@alias shield.leaderboard.Baseline { snapshot: shield.leaderboard.Id }|{ period: string|integer }

---@alias shield.leaderboard.Board string|shield.leaderboard.Ranking

---@class shield.leaderboard.Field
---@field name string
---@field order? shield.leaderboard.Order
---@field dir? shield.leaderboard.Order Another name for `order`.
---@field type? "number"|"int64"
---@field bits? integer An integer from 0 to 2^bits - 1.
---@field min? number|string
---@field max? number|string
---@field required? boolean
---@field rounds? boolean Sums round as doubles do, and are not refused.
---@field start? number|string For a field that adds, a newcomer's value before the first amount.
---@field floor? number|string A sum stops here on its way down.
---@field ceiling? number|string A sum stops here on its way up.
---@field carry? number From 0 to 1: how much of the last period's gain a player starts with.
---@field operator? shield.leaderboard.Operator

---@class shield.leaderboard.Calendar
---@field every shield.leaderboard.Every
---@field time_zone? string An IANA name. Default UTC.
---@field reset_at? string A local time such as "05:00".
---@field week_start? string Default "monday".
---@field keep? integer How many ended periods to keep. Default all.
---@field open_s? integer For how long each period takes writes.
---@field span? integer How many periods' writes a ranking holds.

---@class shield.leaderboard.SnapshotRules
---@field every? shield.leaderboard.Every Without it, only `take_snapshot` makes snapshots.
---@field at? string A local time such as "21:00".
---@field time_zone? string An IANA name. Default UTC.
---@field week_start? string Default "monday".
---@field pay? boolean Scheduled snapshots stay until `settle` has paid them.
---@field keep? integer How many others to keep. Default 7.
---@field top? integer Keep only this many entries of each ranking.

---@class shield.leaderboard.Band
---@field name string
---@field top? integer
---@field percent? number
---@field value? number|string

---@class shield.leaderboard.LeagueRules
---@field tiers (string|{ name: string, promote?: integer, demote?: integer })[] Lowest first.
---@field size? integer Default 30.
---@field promote? integer
---@field demote? integer
---@field overflow? integer More seats for the newest group, in a period's last quarter.
---@field idle_drop? integer Tiers lost for each whole period without a write.

---@alias shield.leaderboard.Zone "promote"|"stay"|"demote"

---@class shield.leaderboard.League
---@field tier string
---@field scope? string
---@field entries shield.leaderboard.Entry[]
---@field last? { period: string, tier: string, rank: integer, zone: shield.leaderboard.Zone }

---@class shield.leaderboard.Definition
---@field fields? (string|shield.leaderboard.Field)[]
---@field sort? shield.leaderboard.Order The first field's order.
---@field operator? shield.leaderboard.Operator
---@field tiebreak? "player_id"|"earliest"|"latest"
---@field ranking? "ordinal"|"competition"|"dense"
---@field period? shield.leaderboard.Every|shield.leaderboard.Calendar
---@field shards? integer
---@field max_entries? integer
---@field spare_factor? number
---@field cache_ms? integer
---@field request_ttl_s? integer
---@field opens_at? integer
---@field closes_at? integer
---@field qualifying? number|string The worst first field that is ranked.
---@field max_attempts? integer|{ n: integer, every: "day"|"hour", time_zone?: string, reset_at?: string }
---@field versions? boolean
---@field idle_s? integer
---@field profiles? boolean|"realm" With "realm", all such boards of the proxy's realm share them.
---@field journal_s? integer How long changes are remembered.
---@field revision? integer A higher one lets `create_board` alter the board.
---@field ladder? boolean
---@field league? shield.leaderboard.LeagueRules
---@field teams? boolean|{ top: integer }
---@field bands? shield.leaderboard.Band[]
---@field snapshots? shield.leaderboard.SnapshotRules|boolean

---@class shield.leaderboard.Alteration
---@field drop? string[] The fields and definition keys that are meant to go.
---@field unpaid? "drop" Lets unpaid snapshots go.
---@field rename? table<string, string> New names of fields, by the old.
---@field fill? shield.leaderboard.Fields What the entries get in new fields.

---@class shield.leaderboard.AlterOptions: shield.leaderboard.Alteration
---@field on_progress? shield.leaderboard.Progress

---@class shield.leaderboard.FoundEntry
---@field board string
---@field period string
---@field scope? string
---@field rank integer 0 if the entry is not ranked.
---@field fields shield.leaderboard.Fields
---@field data? any
---@field profile? table<string, any>
---@field hidden boolean

---@class shield.leaderboard.Change
---@field board? string In a preview for all boards.
---@field period string
---@field scope? string
---@field before? shield.leaderboard.Fields
---@field after? shield.leaderboard.Fields

---@class shield.leaderboard.JournalLine: shield.leaderboard.Change
---@field at number
---@field request_id? string
---@field cause "write"|"merge"|"import"|"removal"|"move"|"set_data"|"idle"|"trim"|"correction"|"revert"

---@class shield.leaderboard.Unsettled
---@field id string
---@field snapshot boolean
---@field scopes_left integer
---@field expires_at? integer

---@class shield.leaderboard.CsvOptions
---@field operator? shield.leaderboard.Operator
---@field import_id? shield.leaderboard.Id Default a hash of the file and the operator.
---@field columns? table<string, string|false> What each name in the file stands for. `false` leaves it out.
---@field scopes? boolean The column `scope` picks each row's ranking.
---@field decimal? "."|","
---@field id_column? string Default "player_id".
---@field delimiter? string Default ",".
---@field encoding? string Default "utf-8".
---@field on_progress? shield.leaderboard.Progress

---@class shield.leaderboard.Description
---@field definition shield.leaderboard.Definition
---@field layout "packed"|"wide"
---@field ranges table<string, { min: number|string, max: number|string }>

---@class shield.leaderboard.Entry
---@field player_id string
---@field rank integer
---@field fields table<string, number>
---@field data? any
---@field profile? table<string, any>
---@field reached_at? integer With a time tiebreak, when the fields last changed, in Unix seconds.
---@field attempts_left? integer With `unranked`.
---@field realm? string With `realms`, the one that it is from.
---@field scope? string With `scopes`, the one that it is from.
---@field group_rank? integer From `among`.
---@field grant_id? string From `settle`.
---@field band? string From `settle`.
---@field zone? shield.leaderboard.Zone From `get_league` and `settle`.
---@field next_tier? string From `settle`.
---@field previous_rank? integer With `compare_to`. 0 if the player was not ranked there.

---@class shield.leaderboard.Conditions
---@field version? integer|string The write is stale unless this is above the player's last.
---@field expect? shield.leaderboard.Fields|false The write is stale unless the entry has these values, or is absent.
---@field max_attempts? integer In place of the definition's.

---@class shield.leaderboard.WriteOptions: shield.leaderboard.Conditions
---@field operator? shield.leaderboard.Operator
---@field data? any
---@field request_id? shield.leaderboard.Id
---@field with_rank? boolean
---@field overtaken? integer Lists those of this many leaders whom the write passes.
---@field bracket? shield.leaderboard.Id In a league, whom a newcomer is seated with.

---@class shield.leaderboard.Row: shield.leaderboard.Conditions
---@field player_id shield.leaderboard.Id
---@field fields shield.leaderboard.Fields
---@field data? any
---@field request_id? shield.leaderboard.Id
---@field bracket? shield.leaderboard.Id

---@class shield.leaderboard.RowsOptions: shield.leaderboard.Conditions
---@field operator? shield.leaderboard.Operator
---@field data? any
---@field request_id? shield.leaderboard.Id
---@field bracket? shield.leaderboard.Id

---@class shield.leaderboard.Written
---@field status "updated"|"unchanged"|"duplicate"|"banned"|"stale"|"no_attempts"
---@field attempts_left? integer
---@field fields? table<string, number>
---@field period string
---@field rank? integer
---@field previous_rank? integer
---@field overtaken? shield.leaderboard.Entry[]
---@field tier? string In a league.
---@field scope? string In a league, or if the write has followed its player to another team.

---@class shield.leaderboard.Swapped
---@field status "updated"|"unchanged"|"duplicate"|"banned"|"stale"
---@field rank integer The winner's.
---@field previous_rank integer
---@field loser_rank integer

---@class shield.leaderboard.PageOptions
---@field limit? integer Default 20.
---@field cursor? string
---@field min? number|string
---@field max? number|string
---@field compare_to? shield.leaderboard.Baseline

---@class shield.leaderboard.SampleOptions
---@field first? integer
---@field last? integer
---@field min? number|string
---@field max? number|string
---@field n? integer Default 1.
---@field exclude? shield.leaderboard.Id[]

---@class shield.leaderboard.BandStanding
---@field rank integer
---@field band? string
---@field next? { band: string, rank?: integer, value?: number }

---@class shield.leaderboard.SettleOptions
---@field top? integer
---@field page_size? integer
---@field delay_s? integer
---@field lease_ms? integer
---@field snapshots? boolean Pays the snapshots, in place of the periods. A board that pays snapshots needs it.

---@class shield.leaderboard.Page
---@field entries shield.leaderboard.Entry[]
---@field next? string
---@field previous? string

---@class shield.leaderboard.Period
---@field id string
---@field starts_at? integer
---@field ends_at? integer

---@class shield.leaderboard.Settling: shield.leaderboard.Period
---@field scope? string
---@field count integer
---@field taken_at? integer Of a snapshot.
---@field tier? string Of a league's group.
---@field team_rank? integer
---@field team_total? integer

---@class shield.leaderboard.Stats
---@field calls integer
---@field errors table<shield.leaderboard.ErrorCode, integer>
---@field round_trips integer
---@field pool { size: integer, open: integer, in_use: integer }
---@field queue_depth integer
---@field unwatched_failures integer
---@field cache_hits integer
---@field cache_refreshes integer

---@class shield.leaderboard.Ticket
---@field ready fun(self): boolean Never blocks.
---@field wait fun(self, timeout_ms?: number): boolean, any, any What the plain method would return.

---@alias shield.leaderboard.MapFields
---| fun(player_id: string, old: shield.leaderboard.Fields, source?: string): shield.leaderboard.Fields, number?

---@class shield.leaderboard.MergeOptions
---@field operator? shield.leaderboard.Operator
---@field map_id? fun(player_id: string, source?: string): shield.leaderboard.Id|false
---@field map_fields? shield.leaderboard.MapFields
---@field merge_id? shield.leaderboard.Id
---@field on_progress? shield.leaderboard.Progress

---@class shield.leaderboard.WholeMergeOptions
---@field whole? true For `merge_boards`.
---@field map_id? fun(player_id: string, source: string): shield.leaderboard.Id|false
---@field map_scope? fun(scope: string, source: string): shield.leaderboard.Id|false
---@field same_players? boolean One id in two boards is one player.
---@field skip? string[] Boards to leave out.
---@field preview? boolean Changes nothing, and gives the same result.
---@field merge_id? shield.leaderboard.Id
---@field on_progress? shield.leaderboard.Progress

---@class shield.leaderboard.MergedBoard
---@field board string
---@field entries integer How many of the sources' entries it took in.
---@field dropped integer How many `map_id` and `map_scope` left out.

---@class shield.leaderboard.Proxy
---@field async shield.leaderboard.Async
local Proxy = {}

---A proxy for coroutines, on which every method calls `wait` until its answer is in.
---@param wait function
---@return shield.leaderboard.Proxy
function Proxy:yielding(wait) end

---A proxy on the same instance, whose boards' names are relative to `name .. ":"`.
---@param name shield.leaderboard.Id
---@return shield.leaderboard.Proxy proxy False if the name cannot be used.
---@return shield.leaderboard.Error? err
function Proxy:realm(name) end

---Writes one entry.
---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@param fields shield.leaderboard.Fields
---@param options? shield.leaderboard.WriteOptions
---@return boolean ok
---@return shield.leaderboard.Written|shield.leaderboard.Error result
function Proxy:set_entry(board, player_id, fields, options) end

---Writes up to 10,000 entries, all checked before any is sent.
---@param board shield.leaderboard.Board
---@param rows shield.leaderboard.Row[]
---@param options? shield.leaderboard.RowsOptions
---@return boolean ok
---@return integer|shield.leaderboard.Error result
---@return table<integer, "stale"|"no_attempts"|"banned"|"duplicate">? ignored
function Proxy:set_entries(board, rows, options) end

---Removes an entry, and says whether it was there.
---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@param options? { version?: integer|string }
---@return boolean ok
---@return boolean|shield.leaderboard.Error result
---@return "stale"? status
function Proxy:remove_entry(board, player_id, options) end

---Replaces the player's data on every ranking of the board.
---@param name string|{ name: string, teams: true }
---@param player_id shield.leaderboard.Id
---@param data any
---@return boolean ok
---@return shield.leaderboard.Error? err
function Proxy:set_data(name, player_id, data) end

---The player's entry, or nil.
---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@param options? { compare_to?: shield.leaderboard.Baseline, unranked?: boolean }
---@return boolean ok
---@return shield.leaderboard.Entry|nil|shield.leaderboard.Error result
function Proxy:get_entry(board, player_id, options) end

---The player's rank, 1 being the best, or 0.
---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@param options? { cached?: boolean, tolerance?: number }
---@return boolean ok
---@return integer|shield.leaderboard.Error result
function Proxy:get_rank(board, player_id, options) end

---The best `n` entries.
---@param board shield.leaderboard.Board
---@param n integer
---@param options? { cached?: boolean, compare_to?: shield.leaderboard.Baseline }
---@return boolean ok
---@return shield.leaderboard.Entry[]|shield.leaderboard.Error result
function Proxy:top_n(board, n, options) end

---The entries at these 1-based positions.
---@param board shield.leaderboard.Board
---@param first integer
---@param last integer
---@param options? { compare_to?: shield.leaderboard.Baseline }
---@return boolean ok
---@return shield.leaderboard.Entry[]|shield.leaderboard.Error result
function Proxy:range(board, first, last, options) end

---A page of entries, with cursors to the next and the previous.
---@param board shield.leaderboard.Board
---@param options? shield.leaderboard.PageOptions
---@return boolean ok
---@return shield.leaderboard.Page|shield.leaderboard.Error result
function Proxy:page(board, options) end

---`n` entries centred on the player.
---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@param n integer
---@param options? { compare_to?: shield.leaderboard.Baseline }
---@return boolean ok
---@return shield.leaderboard.Entry[]|shield.leaderboard.Error result
function Proxy:around(board, player_id, n, options) end

---The entries of these players, best first, each with its `group_rank`.
---@param board shield.leaderboard.Board
---@param player_ids shield.leaderboard.Id[]
---@param options? { compare_to?: shield.leaderboard.Baseline }
---@return boolean ok
---@return shield.leaderboard.Entry[]|shield.leaderboard.Error result
function Proxy:among(board, player_ids, options) end

---How many entries there are, perhaps with the first field within bounds.
---@param board shield.leaderboard.Board
---@param bounds? { min?: number|string, max?: number|string }
---@return boolean ok
---@return integer|shield.leaderboard.Error result
function Proxy:count(board, bounds) end

---The share of entries ranked below the player, 0 to 100, or nil.
---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@param options? { tolerance?: number }
---@return boolean ok
---@return number|nil|shield.leaderboard.Error result
function Proxy:percentile(board, player_id, options) end

---The rank that these fields would earn if they won every tie.
---@param board shield.leaderboard.Board
---@param fields shield.leaderboard.Fields
---@return boolean ok
---@return integer|shield.leaderboard.Error result
function Proxy:rank_for_fields(board, fields) end

---The player's rank, or a guess if they are not ranked.
---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@param fields shield.leaderboard.Fields
---@param total_players integer
---@return boolean ok
---@return { rank: integer, exact: boolean }|shield.leaderboard.Error result
function Proxy:estimate_rank(board, player_id, fields, total_players) end

---Stores the board's definition.
---@param name string
---@param definition? shield.leaderboard.Definition
---@param options? shield.leaderboard.Alteration
---@return boolean ok
---@return "outdated"|nil|shield.leaderboard.Error result
function Proxy:create_board(name, definition, options) end

---Checks the connection.
---@return boolean ok
---@return shield.leaderboard.Error? err
function Proxy:ping() end

---Runs calls such as `{ "get_rank", board, id }` together.
---@param calls any[][]
---@return boolean ok
---@return [boolean, any, any][]|shield.leaderboard.Error result
function Proxy:batch(calls) end

---The stored definition, or nil.
---@param name string
---@return boolean ok
---@return shield.leaderboard.Description|nil|shield.leaderboard.Error result
function Proxy:describe_board(name) end

---Every board's name, sorted.
---@return boolean ok
---@return string[]|shield.leaderboard.Error result
function Proxy:list_boards() end

---Empties one ranking.
---@param board shield.leaderboard.Board
---@param options? { unpaid?: "drop" }
---@return boolean ok
---@return shield.leaderboard.Error? err
function Proxy:clear_board(board, options) end

---Removes the definition and every key of the board.
---@param name string
---@param options? { unpaid?: "drop" }
---@return boolean ok
---@return shield.leaderboard.Error? err
function Proxy:delete_board(name, options) end

---Changes anything but the period, keeping every entry.
---@param name string
---@param definition shield.leaderboard.Definition
---@param options? shield.leaderboard.AlterOptions
---@return boolean ok
---@return shield.leaderboard.Error? err
function Proxy:alter_board(name, definition, options) end

---The id and the bounds of the selected period.
---@param board shield.leaderboard.Board
---@return boolean ok
---@return shield.leaderboard.Period|shield.leaderboard.Error result
function Proxy:get_period(board) end

---The periods that hold entries, oldest first.
---@param board shield.leaderboard.Board
---@return boolean ok
---@return string[]|shield.leaderboard.Error result
function Proxy:list_periods(board) end

---The scopes that hold entries in the selected period.
---@param board shield.leaderboard.Board
---@return boolean ok
---@return string[]|shield.leaderboard.Error result
function Proxy:list_scopes(board) end

---Ends the selected period now, in every scope.
---@param board shield.leaderboard.Board
---@return boolean ok
---@return shield.leaderboard.Error? err
function Proxy:close_board(board) end

---Merges whole game servers. It carries everything, or refuses before it writes anything.
---@param realms shield.leaderboard.Id[]
---@param into shield.leaderboard.Id
---@param options? shield.leaderboard.WholeMergeOptions
---@return boolean ok
---@return shield.leaderboard.MergedBoard[]|shield.leaderboard.Error result
function Proxy:merge_realms(realms, into, options) end

---Writes every entry of one ranking into another. With the option `whole`, it merges boards as `merge_realms` does.
---@param from shield.leaderboard.Board|string[]
---@param to shield.leaderboard.Board
---@param options? shield.leaderboard.MergeOptions|shield.leaderboard.WholeMergeOptions
---@return boolean ok
---@return integer|shield.leaderboard.MergedBoard[]|shield.leaderboard.Error result
---@return table<"banned"|"dropped"|"duplicate"|"stale"|"unranked", integer>? left_out
function Proxy:merge_boards(from, to, options) end

---Hands each finished ranking to `handler`, a page at a time, at least once.
---@param name string
---@param handler fun(entries: shield.leaderboard.Entry[], ranking: shield.leaderboard.Settling): any
---@param options? shield.leaderboard.SettleOptions
---@return boolean ok
---@return integer|shield.leaderboard.Error result
function Proxy:settle(name, handler, options) end

---Puts a newcomer last on a ladder.
---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@param options? { data?: any }
---@return boolean ok
---@return { status: "updated"|"unchanged"|"banned", rank: integer }|shield.leaderboard.Error result
function Proxy:join_ladder(board, player_id, options) end

---Gives the winner the loser's place on a ladder, if that is better.
---@param board shield.leaderboard.Board
---@param winner shield.leaderboard.Id
---@param loser shield.leaderboard.Id
---@param options? { request_id?: shield.leaderboard.Id, expect_loser_rank?: integer }
---@return boolean ok
---@return shield.leaderboard.Swapped|shield.leaderboard.Error result
function Proxy:swap_places(board, winner, loser, options) end

---Entries drawn at random from some positions, best first.
---@param board shield.leaderboard.Board
---@param options? shield.leaderboard.SampleOptions
---@return boolean ok
---@return shield.leaderboard.Entry[]|shield.leaderboard.Error result
function Proxy:sample(board, options) end

---The player's reward band and the next, or nil.
---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@return boolean ok
---@return shield.leaderboard.BandStanding|nil|shield.leaderboard.Error result
function Proxy:get_band(board, player_id) end

---The player's tier and group, and how their last period went.
---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@return boolean ok
---@return shield.leaderboard.League|shield.leaderboard.Error result
function Proxy:get_league(board, player_id) end

---Sets the tier of the player's next seat.
---@param name string
---@param player_id shield.leaderboard.Id
---@param tier string
---@return boolean ok
---@return shield.leaderboard.Error? err
function Proxy:set_tier(name, player_id, tier) end

---Moves an entry to another scope, and says whether there was one.
---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@param to_scope shield.leaderboard.Id
---@param options? { operator?: shield.leaderboard.Operator, request_id?: shield.leaderboard.Id }
---@return boolean ok
---@return boolean|shield.leaderboard.Error result
function Proxy:move_entry(board, player_id, to_scope, options) end

---Changes these keys of the player's profile, or with nil removes it.
---@param name string
---@param player_id shield.leaderboard.Id
---@param values table<string, any>?
---@param options? { replace?: boolean }
---@return boolean ok
---@return shield.leaderboard.Error? err
function Proxy:set_profile(name, player_id, values, options) end

---Takes a snapshot now, and returns when it is whole. With `at` it books one, and `at = false` cancels that.
---@param name string
---@param id shield.leaderboard.Id
---@param options? { at?: integer|false, pay?: boolean, bands?: shield.leaderboard.Band[] }
---@return boolean ok
---@return boolean|shield.leaderboard.Error result Whether this call took, booked or cancelled it.
function Proxy:take_snapshot(name, id, options) end

---The whole snapshots, oldest first, or with `pending` the booked ones.
---@param name string
---@param options? { pending?: boolean }
---@return boolean ok
---@return { id: string, taken_at: integer }[]|shield.leaderboard.Error result
function Proxy:list_snapshots(name, options) end

---Does the background work that is due, on one board or on all.
---@param name? string
---@return boolean ok
---@return integer|shield.leaderboard.Error result
function Proxy:maintain(name) end

---Moves the instance's clock, or with nil restores it.
---@param unix_seconds? number
---@return boolean ok
---@return shield.leaderboard.Error? err
function Proxy:set_time(unix_seconds) end

---Hides the player on every ranking, and ignores their writes.
---@param name string|shield.leaderboard.All
---@param player_id shield.leaderboard.Id
---@return boolean ok
---@return shield.leaderboard.Error? err
function Proxy:ban_player(name, player_id) end

---Brings the player's entries back.
---@param name string|shield.leaderboard.All
---@param player_id shield.leaderboard.Id
---@return boolean ok
---@return shield.leaderboard.Error? err
function Proxy:unban_player(name, player_id) end

---Whether the player is banned from the board.
---@param name string|shield.leaderboard.All
---@param player_id shield.leaderboard.Id
---@return boolean ok
---@return boolean|shield.leaderboard.Error result
function Proxy:is_banned(name, player_id) end

---Removes the entries, data and bans of a player, or of each in a list.
---@param player_id shield.leaderboard.Id|shield.leaderboard.Id[]
---@param options? { boards?: string[] }
---@return boolean ok
---@return integer|shield.leaderboard.Error result
function Proxy:erase_player(player_id, options) end

---Every entry of the player, hidden or not.
---@param player_id shield.leaderboard.Id
---@param options? { boards?: string[] }
---@return boolean ok
---@return shield.leaderboard.FoundEntry[]|shield.leaderboard.Error result
function Proxy:find_player(player_id, options) end

---A page of the banned players.
---@param name string|shield.leaderboard.All
---@param options? { limit?: integer, cursor?: string }
---@return boolean ok
---@return { player_ids: string[], next?: string }|shield.leaderboard.Error result
function Proxy:list_bans(name, options) end

---Sets the entry outright, or with `false` removes it. The result says whether it has changed.
---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@param fields shield.leaderboard.Fields|false
---@param options? { reached_at?: integer }
---@return boolean ok
---@return boolean|shield.leaderboard.Error result
function Proxy:correct_entry(board, player_id, fields, options) end

---The changes of the player's entries, newest first.
---@param name string
---@param player_id shield.leaderboard.Id
---@param options? { limit?: integer }
---@return boolean ok
---@return shield.leaderboard.JournalLine[]|shield.leaderboard.Error result
function Proxy:history(name, player_id, options) end

---Puts the player's entries back as they were at that Unix time.
---@param name string|shield.leaderboard.All
---@param player_id shield.leaderboard.Id
---@param since number
---@param options? { preview?: boolean }
---@return boolean ok
---@return integer|shield.leaderboard.Change[]|shield.leaderboard.Error result
---@return string[]? unreached For all boards, those that have the player and no journal.
function Proxy:revert_player(name, player_id, since, options) end

---The periods and snapshots that have ended and are not fully paid.
---@param name string
---@return boolean ok
---@return shield.leaderboard.Unsettled[]|shield.leaderboard.Error result
function Proxy:list_unsettled(name) end

---Writes one ranking to a CSV file, or with `scopes` every scope of a period.
---@param board shield.leaderboard.Board
---@param path string
---@param options? { scopes?: boolean, on_progress?: shield.leaderboard.Progress }
---@return boolean ok
---@return integer|shield.leaderboard.Error result
function Proxy:export_csv(board, path, options) end

---Checks a whole CSV file, and then writes its rows.
---@param board shield.leaderboard.Board
---@param path string
---@param options? shield.leaderboard.CsvOptions
---@return boolean ok
---@return integer|shield.leaderboard.Error result
---@return table<integer, "no_attempts"|"banned"|"duplicate">? ignored By line.
function Proxy:import_csv(board, path, options) end

---Streams the board to a JSON Lines file.
---@param name string
---@param path string
---@param options? { on_progress?: shield.leaderboard.Progress }
---@return boolean ok
---@return integer|shield.leaderboard.Error result
function Proxy:export_board(name, path, options) end

---Restores such a file into an absent or empty board.
---@param path string
---@param options? { name?: string, on_progress?: shield.leaderboard.Progress }
---@return boolean ok
---@return integer|shield.leaderboard.Error result
---@return { expired: integer }? left_out
function Proxy:import_board(path, options) end

---Waits for everything queued, and reports failures that nobody waited for.
---@param timeout_ms? number
---@return boolean ok
---@return shield.leaderboard.Error? err
function Proxy:flush(timeout_ms) end

---The instance's counters.
---@return boolean ok
---@return shield.leaderboard.Stats|shield.leaderboard.Error result
function Proxy:stats() end

---The instance's counters and latencies, in Prometheus's text format.
---@return boolean ok
---@return string|shield.leaderboard.Error result
function Proxy:metrics() end

---Each method queues its call, and returns a ticket.
---@class shield.leaderboard.Async
local Async = {}

---@param name string
---@param player_id shield.leaderboard.Id
---@param values table<string, any>?
---@param options? { replace?: boolean }
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:set_profile(name, player_id, values, options) end

---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@param to_scope shield.leaderboard.Id
---@param options? { operator?: shield.leaderboard.Operator, request_id?: shield.leaderboard.Id }
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:move_entry(board, player_id, to_scope, options) end

---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:get_league(board, player_id) end

---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@param options? { data?: any }
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:join_ladder(board, player_id, options) end

---@param board shield.leaderboard.Board
---@param winner shield.leaderboard.Id
---@param loser shield.leaderboard.Id
---@param options? { request_id?: shield.leaderboard.Id, expect_loser_rank?: integer }
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:swap_places(board, winner, loser, options) end

---@param board shield.leaderboard.Board
---@param options? shield.leaderboard.SampleOptions
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:sample(board, options) end

---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:get_band(board, player_id) end

---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@param fields shield.leaderboard.Fields
---@param options? shield.leaderboard.WriteOptions
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:set_entry(board, player_id, fields, options) end

---@param board shield.leaderboard.Board
---@param rows shield.leaderboard.Row[]
---@param options? shield.leaderboard.RowsOptions
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:set_entries(board, rows, options) end

---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@param options? { version?: integer|string }
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:remove_entry(board, player_id, options) end

---@param name string|{ name: string, teams: true }
---@param player_id shield.leaderboard.Id
---@param data any
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:set_data(name, player_id, data) end

---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@param options? { compare_to?: shield.leaderboard.Baseline, unranked?: boolean }
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:get_entry(board, player_id, options) end

---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@param options? { cached?: boolean, tolerance?: number }
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:get_rank(board, player_id, options) end

---@param board shield.leaderboard.Board
---@param n integer
---@param options? { cached?: boolean, compare_to?: shield.leaderboard.Baseline }
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:top_n(board, n, options) end

---@param board shield.leaderboard.Board
---@param first integer
---@param last integer
---@param options? { compare_to?: shield.leaderboard.Baseline }
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:range(board, first, last, options) end

---@param board shield.leaderboard.Board
---@param options? shield.leaderboard.PageOptions
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:page(board, options) end

---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@param n integer
---@param options? { compare_to?: shield.leaderboard.Baseline }
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:around(board, player_id, n, options) end

---@param board shield.leaderboard.Board
---@param player_ids shield.leaderboard.Id[]
---@param options? { compare_to?: shield.leaderboard.Baseline }
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:among(board, player_ids, options) end

---@param board shield.leaderboard.Board
---@param bounds? { min?: number|string, max?: number|string }
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:count(board, bounds) end

---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@param options? { tolerance?: number }
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:percentile(board, player_id, options) end

---@param board shield.leaderboard.Board
---@param fields shield.leaderboard.Fields
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:rank_for_fields(board, fields) end

---@param board shield.leaderboard.Board
---@param player_id shield.leaderboard.Id
---@param fields shield.leaderboard.Fields
---@param total_players integer
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:estimate_rank(board, player_id, fields, total_players) end

---@param name string
---@param definition? shield.leaderboard.Definition
---@param options? shield.leaderboard.Alteration
---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:create_board(name, definition, options) end

---@return boolean ok
---@return shield.leaderboard.Ticket|shield.leaderboard.Error result
function Async:ping() end

---@type { leaderboard: { redis: shield.leaderboard.Redis } }
shield = shield
