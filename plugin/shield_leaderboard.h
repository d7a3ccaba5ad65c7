/* The `shield.leaderboard.v1` function table, as this plugin provides it. Code inside Shield can include Shield's
 * own header instead: the layouts are the same. See docs/shield-plugin.md.
 *
 * Functions that return an int give 0, or -1 on failure. All may be called from many threads at once. */
#ifndef SHIELD_LEADERBOARD_H
#define SHIELD_LEADERBOARD_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SHIELD_LEADERBOARD_INTERFACE "shield.leaderboard.v1"

typedef struct shield_leaderboard_conn shield_leaderboard_conn;

/* NULL, "" and 0 stand for the default. */
typedef struct shield_leaderboard_connect_args {
  const char *host;
  int port;
  const char *password;
  int db;
  int connect_timeout_ms;
  int command_timeout_ms;
  const char *extra_json; /* a JSON object of further settings, which win over those above */
} shield_leaderboard_connect_args;

enum shield_sort_direction { SHIELD_SORT_DESC = 0, SHIELD_SORT_ASC = 1 };

typedef struct shield_leaderboard_field_def {
  const char *name;
  enum shield_sort_direction dir;
} shield_leaderboard_field_def;

typedef struct shield_leaderboard_config {
  const char *name;
  shield_leaderboard_field_def *field_defs;
  int field_count; /* 0 for one descending field named "score" */
  /* The rest is ignored. */
  const char *backend;
  const char *backend_config_json;
  int max_entries;
  int auto_save_seconds;
} shield_leaderboard_config;

typedef struct shield_leaderboard_entry {
  const char *player_id;
  const char *const *field_names;
  const double *field_values;
  int field_count;
  int64_t rank;
} shield_leaderboard_entry;

typedef struct shield_leaderboard_result {
  int success;
  const char *error_code; /* "invalid_args" or "lb_query_failed"; "" on success */
  const char *error_msg;
  shield_leaderboard_entry *entries;
  int entry_count;
} shield_leaderboard_result;

typedef struct shield_leaderboard_v1 {
  uint32_t struct_size;
  const char *interface_name;
  const char *name;
  const char *version;

  /* NULL unless Redis answers a ping. `err` may be NULL; it gets as much of the message as fits. */
  shield_leaderboard_conn *(*connect)(const shield_leaderboard_connect_args *args, char *err, int err_size);
  void (*disconnect)(shield_leaderboard_conn *conn);
  int (*create_board)(shield_leaderboard_conn *conn, const shield_leaderboard_config *config, char *err, int err_size);
  int (*delete_board)(shield_leaderboard_conn *conn, const char *board);
  int (*set_entry)(shield_leaderboard_conn *conn, const char *board, const char *player_id,
                   const char *const *field_names, const double *field_values, int field_count);
  int (*remove_entry)(shield_leaderboard_conn *conn, const char *board, const char *player_id);
  /* -1 and a zeroed `out` for an absent player too. Release it with free_entry. */
  int (*get_entry)(shield_leaderboard_conn *conn, const char *board, const char *player_id,
                   shield_leaderboard_entry *out);
  /* -1 and a rank of 0 for an absent player too. */
  int (*get_rank)(shield_leaderboard_conn *conn, const char *board, const char *player_id, int64_t *rank);
  /* Ids and ranks, without fields. Release it with free_result, after a failure too. */
  int (*top_n)(shield_leaderboard_conn *conn, const char *board, int n, shield_leaderboard_result *out);
  /* Both take NULL, and what they have already released. */
  void (*free_result)(shield_leaderboard_result *result);
  void (*free_entry)(shield_leaderboard_entry *entry);
} shield_leaderboard_v1;

#ifdef __cplusplus
}
#endif

#endif
