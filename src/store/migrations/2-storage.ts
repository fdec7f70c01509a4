export const STORAGE = `
  create table storage_owners (id text primary key, bytes bigint not null);

  create table disks (
    id text primary key,
    owner text not null,
    key_check text not null,
    version bigint not null,
    expires_at bigint not null
  );
  create index disks_expiry on disks (expires_at);
  create index disks_owner on disks (owner, expires_at);

  create table blobs (
    id text primary key,
    owner text not null,
    shelf text not null,
    name text,
    label text not null,
    bytes bigint not null,
    chunks integer not null,
    expires_at bigint not null
  );
  create unique index blobs_name on blobs (shelf, name);
  create index blobs_expiry on blobs (expires_at);
  create index blobs_owner on blobs (owner, expires_at);

  create table chunks (blob_id text not null, number integer not null, data bytea not null, primary key (blob_id, number))
`;
