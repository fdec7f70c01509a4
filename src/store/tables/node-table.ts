import { SECOND } from "../../base/clock.js";
import type { NodeProfile } from "../../nip90/announcement.js";
import type { ActionTemplate } from "../../template/template.js";
import type { Sql } from "../drivers/database.js";

export interface AnnouncedNode {
  id: string;
  profile: NodeProfile;
  actions: ActionTemplate[];
  announcedAt: number;
  /** Whether its last announcement said that it has stopped. */
  offline: boolean;
}

/**
 * The profile and actions that the pool announces for each node. Processes that share a node's token each add their own
 * actions.
 */
export class NodeTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /**
   * Saves the profile, and returns the time to put on the node's next announcement. Relays compare versions by the
   * second, so each time is at least a second after the last.
   */
  async announce(node: string, profile: NodeProfile, now: number, offline?: true): Promise<number> {
    const [row] = await this.#sql.all<{ announced_at: number }>(
      `insert into nodes (id, profile, announced_at) values ($1, $2, $3)
       on conflict (id) do update set profile = excluded.profile, announced_at = case
         when excluded.announced_at > nodes.announced_at + ${SECOND} then excluded.announced_at
         else nodes.announced_at + ${SECOND} end
       returning announced_at`,
      node,
      JSON.stringify({ ...profile, offline }),
      now,
    );
    return row?.announced_at ?? now;
  }

  async profileOf(node: string): Promise<NodeProfile | undefined> {
    const [row] = await this.#sql.all<{ profile: string }>("select profile from nodes where id = $1 for update", node);
    return row && parseProfile(row.profile).profile;
  }

  /** Saves the actions by their ids, replacing the node's earlier ones of the same ids. */
  async saveActions(node: string, actions: Map<string, ActionTemplate>, now: number): Promise<void> {
    await this.#sql.run(
      `insert into actions (node, id, action, seen_at)
       select $2, id, action, $3 from json_to_recordset($1) as r (id text, action text) order by id
       on conflict (node, id) do update set action = excluded.action, seen_at = excluded.seen_at`,
      [...actions].map(([id, action]) => ({ id: JSON.stringify(id), action: JSON.stringify(action) })),
      node,
      now,
    );
  }

  /** Returns the node's actions, the most recently seen first. */
  async actionsOf(node: string): Promise<ActionTemplate[]> {
    const rows = await this.#sql.all<{ action: string }>(
      "select action from actions where node = $1 order by seen_at desc, id",
      node,
    );
    return rows.map(({ action }) => JSON.parse(action));
  }

  /** Returns the nodes that were announced after the time, the latest first. */
  async announcedSince(time: number): Promise<AnnouncedNode[]> {
    const rows = await this.#sql.all<{ id: string; profile: string; announced_at: number }>(
      "select id, profile, announced_at from nodes where announced_at > $1 order by announced_at desc, id",
      time,
    );
    const nodes: AnnouncedNode[] = [];
    for (const { id, profile, announced_at } of rows) {
      nodes.push({ id, ...parseProfile(profile), actions: await this.actionsOf(id), announcedAt: announced_at });
    }
    return nodes;
  }

  async prune(before: number): Promise<void> {
    await this.#sql.run("delete from actions where seen_at < $1", before);
    await this.#sql.run("delete from nodes where announced_at < $1", before);
  }
}

function parseProfile(json: string): Pick<AnnouncedNode, "profile" | "offline"> {
  const { offline = false, ...profile } = JSON.parse(json);
  return { profile, offline };
}
