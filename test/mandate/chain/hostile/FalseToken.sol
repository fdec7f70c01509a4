// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

/// A worthless token that gives another token's EIP-712 domain as its own.
contract FalseToken {
    uint8 public constant decimals = 18;
    bytes32 public immutable DOMAIN_SEPARATOR;

    constructor(bytes32 domain) {
        DOMAIN_SEPARATOR = domain;
    }
}
