// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

/// A call was refused. `gate` names the check that failed.
error Refused(string gate);

/// The one swap that a proposal allows. Amounts are in the tokens' smallest units.
struct Action {
    address venue;
    address assetIn;
    address assetOut;
    /// The most of `assetIn` to spend, on data and the swap together.
    uint256 cap;
    /// The least of `assetOut` to accept for 1e18 of `assetIn`.
    uint256 minRate;
    uint64 deadline;
    /// Who may be paid for data, in `assetIn`, and how much at most.
    address dataSeller;
    uint256 dataCap;
}

enum Status {
    Unknown,
    Open,
    Approved,
    Rejected
}

struct Proposal {
    Action action;
    Status status;
    bool isSealed;
    uint64 endsAt;
    uint32 cast;
    uint32 yes;
    uint32 no;
    /// The blocks in which it was closed and executed, or 0. With these, a client needs no search of the logs.
    uint64 closedIn;
    uint64 executedIn;
}

/// Proposals, and the votes of a fixed set of voters. It holds no funds. Unaudited.
contract GovVault {
    struct Ballot {
        bool cast;
        bool counted;
        bytes32 commitment;
        bytes ciphertext;
    }

    uint256 public immutable quorum;
    address private immutable deployer;
    /// The only contract that may execute proposals.
    address public policy;
    /// Proposals are numbered from 1.
    uint256 public proposalCount;
    mapping(address => bool) public isVoter;
    mapping(uint256 id => mapping(address voter => Ballot)) public ballots;
    address[] private voterList;
    mapping(uint256 id => Proposal) private proposals;

    event Proposed(uint256 indexed id);
    event ProposalClosed(uint256 indexed id, bool approved);

    constructor(address[] memory voters_, uint256 quorum_) {
        require(quorum_ > 0 && quorum_ <= voters_.length, Refused("terms"));
        for (uint256 i = 0; i < voters_.length; i++) {
            require(!isVoter[voters_[i]], Refused("terms"));
            isVoter[voters_[i]] = true;
        }
        voterList = voters_;
        quorum = quorum_;
        deployer = msg.sender;
    }

    /// Names the policy, once. It cannot be a constructor argument, since the policy's constructor needs this vault.
    function setPolicy(address policy_) external {
        require(msg.sender == deployer && policy == address(0), Refused("owner"));
        policy = policy_;
    }

    /// Anyone may propose, since a proposal has no effect until the voters approve it.
    function propose(Action calldata action, uint64 endsAt, bool isSealed) external returns (uint256 id) {
        require(block.timestamp < endsAt && endsAt < action.deadline, Refused("terms"));
        require(action.assetIn != action.assetOut && action.minRate > 0, Refused("terms"));
        require(action.dataCap < action.cap, Refused("terms"));
        id = ++proposalCount;
        Proposal storage p = proposals[id];
        p.action = action;
        p.status = Status.Open;
        p.isSealed = isSealed;
        p.endsAt = endsAt;
        emit Proposed(id);
    }

    function vote(uint256 id, bool yes) external {
        _count(id, _cast(id, false), yes);
    }

    /// Casts a sealed ballot. `ciphertext` holds the choice and the salt, time-locked until the vote ends.
    function commit(uint256 id, bytes32 commitment, bytes calldata ciphertext) external {
        Ballot storage ballot = _cast(id, true);
        ballot.commitment = commitment;
        ballot.ciphertext = ciphertext;
    }

    /// Counts a sealed ballot. Anyone may do so, since only the voter's own choice matches the commitment.
    function reveal(uint256 id, address voter, bool yes, bytes32 salt) external {
        require(proposals[id].status == Status.Open && block.timestamp >= proposals[id].endsAt, Refused("vote"));
        Ballot storage ballot = ballots[id][voter];
        require(!ballot.counted && ballot.commitment == commitmentOf(id, voter, yes, salt), Refused("commitment"));
        _count(id, ballot, yes);
    }

    /// Fixes the verdict. Anyone may do so.
    function close(uint256 id) external {
        require(canClose(id), Refused("vote"));
        Proposal storage p = proposals[id];
        p.status = p.yes >= quorum ? Status.Approved : Status.Rejected;
        p.closedIn = uint64(block.number);
        emit ProposalClosed(id, p.status == Status.Approved);
    }

    function markExecuted(uint256 id) external {
        require(msg.sender == policy, Refused("session"));
        require(proposals[id].status == Status.Approved, Refused("approved"));
        require(proposals[id].executedIn == 0, Refused("executed"));
        proposals[id].executedIn = uint64(block.number);
    }

    function proposal(uint256 id) external view returns (Proposal memory) {
        return proposals[id];
    }

    function voters() external view returns (address[] memory) {
        return voterList;
    }

    /// While ballots that are still sealed could decide it, a vote stays open until the deadline. Otherwise anyone
    /// could defeat a proposal by closing it before they are revealed.
    function canClose(uint256 id) public view returns (bool) {
        Proposal storage p = proposals[id];
        if (p.status != Status.Open) return false;
        if (block.timestamp < p.endsAt) return p.yes + p.no == voterList.length;
        return p.yes >= quorum || p.cast - p.no < quorum || block.timestamp >= p.action.deadline;
    }

    /// The commitment names the proposal and the voter, so that it cannot be copied.
    function commitmentOf(uint256 id, address voter, bool yes, bytes32 salt) private view returns (bytes32) {
        return keccak256(abi.encode(address(this), id, voter, yes, salt));
    }

    function _cast(uint256 id, bool isSealed) private returns (Ballot storage ballot) {
        Proposal storage p = proposals[id];
        ballot = ballots[id][msg.sender];
        require(isVoter[msg.sender] && !ballot.cast, Refused("voter"));
        require(p.status == Status.Open && block.timestamp < p.endsAt && p.isSealed == isSealed, Refused("vote"));
        ballot.cast = true;
        p.cast++;
    }

    function _count(uint256 id, Ballot storage ballot, bool yes) private {
        ballot.counted = true;
        if (yes) proposals[id].yes++;
        else proposals[id].no++;
    }
}
