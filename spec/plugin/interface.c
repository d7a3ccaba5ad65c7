#include <math.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

#include "host.h"

static const shield_leaderboard_v1 *lb;
static shield_leaderboard_conn *conn;
static const char *const NAMES[] = {"score", "level"};

static shield_leaderboard_conn *connect_to(int port, const char *extra_json, char *err, int err_size) {
  return lb->connect(&(shield_leaderboard_connect_args){.host = "127.0.0.1", .port = port, .extra_json = extra_json}, err, err_size);
}

static int create(shield_leaderboard_conn *on, const char *name, int field_count, char *err, int err_size) {
  shield_leaderboard_field_def fields[] = {{"score", SHIELD_SORT_DESC}, {"level", SHIELD_SORT_DESC}};
  shield_leaderboard_config config = {name, fields, field_count, "sqlite", "not json", 1, 1};
  return lb->create_board(on, &config, err, err_size);
}

static void check_calls(void) {
  CHECK(create(conn, "lb:global", 2, NULL, 0) == 0);
  CHECK(lb->set_entry(conn, "lb:global", "player:1", NAMES, (double[]){12500, 47}, 2) == 0);
  CHECK(lb->set_entry(conn, "lb:global", "player:2", NAMES, (double[]){100, 1}, 2) == 0);
  CHECK(lb->set_entry(conn, "lb:global", "gone", NULL, NULL, 0) != 0);
  CHECK(lb->set_entry(conn, "lb:global", "gone", NAMES, (double[]){0}, 1) == 0);
  CHECK(lb->remove_entry(conn, "lb:global", "gone") == 0);

  int64_t rank = 7;
  CHECK(lb->get_rank(conn, "lb:global", "player:1", &rank) == 0 && rank == 1);
  CHECK(lb->get_rank(conn, "lb:global", "gone", &rank) == -1 && rank == 0);

  shield_leaderboard_entry entry;
  CHECK(lb->get_entry(conn, "lb:global", "player:1", &entry) == 0 && entry.field_count == 2 && entry.rank == 1);
  CHECK(!strcmp(entry.player_id, "player:1") && !strcmp(entry.field_names[1], "level") && entry.field_values[1] == 47);
  lb->free_entry(&entry);
  lb->free_entry(&entry);
  memset(&entry, 0xff, sizeof entry);
  CHECK(lb->get_entry(conn, "lb:global", "gone", &entry) == -1 && !entry.player_id && !entry.field_count);

  shield_leaderboard_result top;
  CHECK(lb->top_n(conn, "lb:global", 10, &top) == 0 && top.success == 1 && top.entry_count == 2 && !*top.error_code);
  CHECK(!strcmp(top.entries[1].player_id, "player:2") && top.entries[1].rank == 2 && !top.entries[1].field_count);
  lb->free_result(&top);
  lb->free_result(&top);
  CHECK(lb->top_n(conn, "empty", 10, &top) == 0 && top.success == 1 && !top.entries);
  lb->free_result(&top);
  CHECK(create(conn, "doomed", 0, NULL, 0) == 0 && lb->delete_board(conn, "doomed") == 0 && lb->delete_board(conn, "doomed") == 0);
}

static void check_refusals(int port) {
  char err[256], *tiny = malloc(4);
  CHECK(!lb->connect(NULL, err, sizeof err) && strstr(err, "NULL"));
  CHECK(!connect_to(-1, NULL, err, sizeof err) && strstr(err, "port"));
  CHECK(!connect_to(port, "[1]", err, sizeof err) && strstr(err, "extra_json"));
  CHECK(!connect_to(port, "{\"password\": \"hunter2\"}", err, sizeof err) && strstr(err, "login") && !strstr(err, "hunter2"));
  CHECK(create(conn, "lb:global", 1, err, sizeof err) == -1 && strstr(err, "board_conflict"));
  CHECK(create(conn, "b", -1, tiny, 4) == -1 && !strcmp(tiny, "inv"));
  CHECK(create(NULL, "b", 1, tiny, 0) == -1 && create(conn, NULL, 1, tiny, -1) == -1 && !strcmp(tiny, "inv"));
  CHECK(lb->create_board(conn, NULL, NULL, 256) == -1);
  CHECK(lb->create_board(conn, &(shield_leaderboard_config){.name = "b", .field_count = 1}, NULL, 0) == -1);
  free(tiny);

  double one = 1;
  CHECK(lb->set_entry(conn, "lb:global", "p", NAMES, &one, -1) == -1 && lb->set_entry(conn, "lb:global", "p", NULL, &one, 1) == -1);
  CHECK(lb->set_entry(conn, "lb:global", "p", NAMES, NULL, 1) == -1 && lb->set_entry(conn, "lb:global", NULL, NAMES, &one, 1) == -1);
  CHECK(lb->set_entry(conn, "lb:global", "p", (const char *[]){NULL}, &one, 1) == -1);
  CHECK(lb->set_entry(conn, "lb:global", "p", (const char *[]){"typo"}, &one, 1) == -1);
  CHECK(lb->set_entry(conn, "lb:global", "p", NAMES, (double[]){NAN}, 1) == -1);
  CHECK(lb->set_entry(conn, "lb:global", "p", NAMES, (double[]){1, 65536}, 2) == -1);
  CHECK(lb->remove_entry(conn, NULL, "p") == -1 && lb->delete_board(NULL, "b") == -1);
  CHECK(lb->get_entry(conn, "b", "p", NULL) == -1 && lb->get_rank(conn, "b", "p", NULL) == -1 && lb->top_n(conn, "b", 1, NULL) == -1);

  shield_leaderboard_result top;
  CHECK(lb->top_n(conn, "b", 0, &top) == -1 && !top.success && !strcmp(top.error_code, "invalid_args"));
  lb->free_result(&top);
  CHECK(lb->top_n(conn, "not-a-board", 1, &top) == -1 && !strcmp(top.error_code, "lb_query_failed") && strstr(top.error_msg, "WRONGTYPE"));
  lb->free_result(&top);
  lb->free_result(&top);
  lb->free_result(NULL);
  lb->free_entry(NULL);
  lb->disconnect(NULL);
}

static void check_compat(int port) {
  shield_leaderboard_conn *legacy = connect_to(port, "{\"compat\": \"shield\"}", NULL, 0);
  int64_t rank;
  CHECK(create(legacy, "legacy", 2, NULL, 0) == 0);
  CHECK(lb->set_entry(legacy, "legacy", "wraps", NAMES, (double[]){65537.9, 2}, 2) == 0);
  CHECK(lb->get_rank(legacy, "lb:global", "player:1", &rank) == 0 && rank == 2);
  lb->disconnect(legacy);
}

static void check_realm(int port) {
  shield_leaderboard_conn *outer = conn;
  int64_t rank;
  CHECK(conn = connect_to(port, "{\"realm\": \"s1\"}", NULL, 0));
  check_calls();
  CHECK(lb->get_rank(outer, "s1:lb:global", "player:2", &rank) == 0 && rank == 2);
  lb->disconnect(conn);
  conn = outer;
}

static void *write_and_read(void *id) {
  for (double score = 1; score <= 50; score++) {
    shield_leaderboard_entry entry;
    CHECK(lb->set_entry(conn, "threads", id, NAMES, &score, 1) == 0);
    CHECK(lb->get_entry(conn, "threads", id, &entry) == 0 && entry.field_values[0] == score);
    lb->free_entry(&entry);
  }
  return NULL;
}

void check_interface(const shield_leaderboard_v1 *table, int port) {
  lb = table;
  CHECK(conn = connect_to(port, NULL, NULL, 0));
  check_calls();
  check_refusals(port);
  check_compat(port);
  check_realm(port);
  char *ids[] = {"a", "b", "c", "d"};
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) CHECK(pthread_create(&threads[i], NULL, write_and_read, ids[i]) == 0);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  lb->disconnect(conn);
}

void time_interface(const shield_leaderboard_v1 *table, int port, const char *call, int count) {
  lb = table;
  CHECK(conn = connect_to(port, NULL, NULL, 0));
  struct timespec start, end;
  srand((unsigned)clock());
  for (int done = -10; done < count; done++) {
    char id[16];
    int64_t rank;
    if (done == 0) clock_gettime(CLOCK_MONOTONIC, &start);
    snprintf(id, sizeof id, "p:%012d", rand() % 100000);
    CHECK((strcmp(call, "get_rank") ? lb->set_entry(conn, "packed", id, NAMES, (double[]){rand() % 1000000, 1}, 2)
                                    : lb->get_rank(conn, "packed", id, &rank)) == 0);
  }
  clock_gettime(CLOCK_MONOTONIC, &end);
  printf("%f\n", ((end.tv_sec - start.tv_sec) * 1e6 + (end.tv_nsec - start.tv_nsec) / 1e3) / count);
  lb->disconnect(conn);
}
