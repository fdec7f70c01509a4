// SPDX-License-Identifier: MIT
pragma solidity ^0.8.0;

// As much of ERC-8004 as the tests need. Like the standard, they let an address register and rate any number of times.

contract Identity {
    event Registered(uint256 indexed agentId, string agentURI, address indexed owner);

    uint256 private next;
    mapping(uint256 => address) private owners;
    mapping(uint256 => string) public tokenURI;

    constructor(uint256 firstId) {
        next = firstId;
    }

    function register(string calldata agentURI) external returns (uint256 agentId) {
        agentId = next++;
        owners[agentId] = msg.sender;
        tokenURI[agentId] = agentURI;
        emit Registered(agentId, agentURI, msg.sender);
    }

    function ownerOf(uint256 agentId) public view returns (address owner) {
        owner = owners[agentId];
        require(owner != address(0), "no such agent");
    }

    function transferFrom(address from, address to, uint256 agentId) external {
        require(ownerOf(agentId) == from && from == msg.sender, "not the owner");
        owners[agentId] = to;
    }
}

contract Reputation {
    event NewFeedback(
        uint256 indexed agentId, address indexed clientAddress, uint64 feedbackIndex, int128 value,
        uint8 valueDecimals, string indexed indexedTag1, string tag1, string tag2, string endpoint,
        string feedbackURI, bytes32 feedbackHash
    );
    event FeedbackRevoked(uint256 indexed agentId, address indexed clientAddress, uint64 indexed feedbackIndex);

    Identity private identity;
    mapping(uint256 => mapping(address => uint64)) public getLastIndex;

    constructor(Identity registry) {
        identity = registry;
    }

    function giveFeedback(
        uint256 agentId, int128 value, uint8 valueDecimals, string memory tag1, string memory tag2,
        string memory endpoint, string memory feedbackURI, bytes32 feedbackHash
    ) external {
        require(valueDecimals <= 18, "too many decimals");
        require(identity.ownerOf(agentId) != msg.sender, "the owner may not rate");
        uint64 index = ++getLastIndex[agentId][msg.sender];
        emit NewFeedback(
            agentId, msg.sender, index, value, valueDecimals, tag1, tag1, tag2, endpoint, feedbackURI, feedbackHash
        );
    }

    function revokeFeedback(uint256 agentId, uint64 feedbackIndex) external {
        require(feedbackIndex > 0 && feedbackIndex <= getLastIndex[agentId][msg.sender], "no such feedback");
        emit FeedbackRevoked(agentId, msg.sender, feedbackIndex);
    }
}
