// SPDX-License-Identifier: MIT
pragma solidity ^0.8.0;

// As much of ERC-8004 as the tests need. Like the standard, they let an address register and rate any number of times.

contract Identity {
    event Registered(uint256 indexed agentId, string agentURI, address indexed owner);

    uint256 private next;
    mapping(uint256 => address) private owners;
    mapping(uint256 => string) public tokenURI;
    mapping(address => uint256) public balanceOf;

    constructor(uint256 firstId) {
        next = firstId;
    }

    function register(string calldata agentURI) external returns (uint256 agentId) {
        agentId = next++;
        owners[agentId] = msg.sender;
        balanceOf[msg.sender]++;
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
        balanceOf[from]--;
        balanceOf[to]++;
    }
}

contract Reputation {
    event NewFeedback(
        uint256 indexed agentId, address indexed clientAddress, uint64 feedbackIndex, int128 value,
        uint8 valueDecimals, string indexed indexedTag1, string tag1, string tag2, string endpoint,
        string feedbackURI, bytes32 feedbackHash
    );
    event FeedbackRevoked(uint256 indexed agentId, address indexed clientAddress, uint64 indexed feedbackIndex);

    struct Feedback { address client; uint64 index; int128 value; uint8 decimals; string tag1; bool revoked; }

    mapping(uint256 => Feedback[]) private given;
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
        given[agentId].push(Feedback(msg.sender, index, value, valueDecimals, tag1, false));
        emit NewFeedback(
            agentId, msg.sender, index, value, valueDecimals, tag1, tag1, tag2, endpoint, feedbackURI, feedbackHash
        );
    }

    function revokeFeedback(uint256 agentId, uint64 feedbackIndex) external {
        require(feedbackIndex > 0 && feedbackIndex <= getLastIndex[agentId][msg.sender], "no such feedback");
        for (uint256 i; i < given[agentId].length; i++) {
            Feedback storage one = given[agentId][i];
            if (one.client == msg.sender && one.index == feedbackIndex) one.revoked = true;
        }
        emit FeedbackRevoked(agentId, msg.sender, feedbackIndex);
    }

    // Of the standard's filters, only tag1 is applied.
    function readAllFeedback(uint256 agentId, address[] memory, string memory tag1, string memory, bool)
        external view returns (
            address[] memory clients, uint64[] memory indexes, int128[] memory values, uint8[] memory decimals,
            string[] memory tag1s, string[] memory tag2s, bool[] memory revoked
        )
    {
        Feedback[] memory found = matching(agentId, tag1);
        clients = new address[](found.length);
        indexes = new uint64[](found.length);
        values = new int128[](found.length);
        decimals = new uint8[](found.length);
        tag1s = new string[](found.length);
        tag2s = new string[](found.length);
        revoked = new bool[](found.length);
        for (uint256 i; i < found.length; i++) {
            clients[i] = found[i].client;
            indexes[i] = found[i].index;
            values[i] = found[i].value;
            decimals[i] = found[i].decimals;
            tag1s[i] = found[i].tag1;
        }
    }

    function matching(uint256 agentId, string memory tag1) private view returns (Feedback[] memory found) {
        Feedback[] memory all = given[agentId];
        uint256 count;
        for (uint256 i; i < all.length; i++) {
            if (!all[i].revoked && keccak256(bytes(all[i].tag1)) == keccak256(bytes(tag1))) all[count++] = all[i];
        }
        found = new Feedback[](count);
        for (uint256 i; i < count; i++) found[i] = all[i];
    }
}
