// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {IERC1271} from "@openzeppelin/contracts/interfaces/IERC1271.sol";
import {IERC20, SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {ReentrancyGuard} from "@openzeppelin/contracts/utils/ReentrancyGuard.sol";
import {Action, GovVault, Proposal, Refused, Status} from "./GovVault.sol";
import {ISwapVenue} from "./SwapVenue.sol";

/// Holds the funds, and lets a session key spend them only as an approved proposal says. Unaudited.
contract AgentPolicy is Ownable, ReentrancyGuard, IERC1271 {
    using SafeERC20 for IERC20;

    struct Spending {
        /// Set aside for the seller of data. It counts against the cap whether or not the seller collects it.
        uint256 data;
        uint256 amountIn;
        uint256 amountOut;
    }

    /// What the policy's signature on a payment for data holds. `name` and `version` are the token's, as in EIP-712.
    struct DataSignature {
        uint256 id;
        uint256 validAfter;
        uint256 validBefore;
        string name;
        string version;
        bytes signed;
    }

    bytes32 private constant DOMAIN_TYPEHASH =
        keccak256("EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)");
    bytes32 private constant TRANSFER_TYPEHASH = keccak256(
        "TransferWithAuthorization(address from,address to,uint256 value,uint256 validAfter,uint256 validBefore,bytes32 nonce)"
    );

    GovVault public immutable vault;
    address public immutable treasury;
    address public sessionKey;
    mapping(uint256 id => Spending) public spending;

    event Swapped(uint256 indexed id, uint256 amountIn, uint256 amountOut);
    event SessionKeySet(address sessionKey);

    constructor(GovVault vault_, address sessionKey_, address treasury_) Ownable(msg.sender) {
        require(treasury_ != address(0), Refused("terms"));
        vault = vault_;
        sessionKey = sessionKey_;
        treasury = treasury_;
    }

    function swap(uint256 id, address venue, address assetIn, address assetOut, uint256 amountIn, uint256 minOut)
        external
        nonReentrant
    {
        Action memory action = _approvedAction(id);
        require(venue == action.venue, Refused("target"));
        require(assetIn == action.assetIn, Refused("asset"));
        require(amountIn > 0 && amountIn <= action.cap - spending[id].data, Refused("cap"));
        require(assetOut == action.assetOut, Refused("assetOut"));
        require(minOut >= Math.mulDiv(amountIn, action.minRate, 1e18, Math.Rounding.Ceil), Refused("floor"));
        vault.markExecuted(id);

        uint256 amountOut = _payTreasury(IERC20(assetOut), _buy(action, amountIn));
        require(amountOut >= minOut, Refused("minOut"));
        spending[id].amountIn = amountIn;
        spending[id].amountOut = amountOut;
        emit Swapped(id, amountIn, amountOut);
    }

    /// Sets the price of data aside, once. The seller collects it with an authorization that `isValidSignature` accepts.
    function reserveForData(uint256 id, uint256 amount) external nonReentrant {
        Action memory action = _approvedAction(id);
        require(spending[id].data == 0, Refused("executed"));
        require(amount > 0 && amount <= action.dataCap, Refused("cap"));
        spending[id].data = amount;
    }

    /// Accepts only an ERC-3009 transfer of the reserved amount to the voted seller, signed by the session key. The
    /// nonce comes from the proposal's id, so the token honours one such transfer, however many are signed.
    function isValidSignature(bytes32 hash, bytes calldata signature) external view returns (bytes4) {
        DataSignature memory s = abi.decode(signature, (DataSignature));
        Action memory action = vault.proposal(s.id).action;
        uint256 amount = spending[s.id].data;
        if (amount == 0 || block.timestamp >= action.deadline) return 0xffffffff;
        // The token is not asked for its domain: it could answer with that of another token which the policy holds.
        bytes32 domain = keccak256(
            abi.encode(DOMAIN_TYPEHASH, keccak256(bytes(s.name)), keccak256(bytes(s.version)), block.chainid, action.assetIn)
        );
        // Some tokens read a nonce's lowest 64 bits as a sequence number that starts at 0.
        bytes32 transfer = keccak256(
            abi.encode(TRANSFER_TYPEHASH, address(this), action.dataSeller, amount, s.validAfter, s.validBefore, s.id << 64)
        );
        bool valid =
            hash == keccak256(abi.encodePacked(hex"1901", domain, transfer)) && ECDSA.recover(hash, s.signed) == sessionKey;
        return valid ? IERC1271.isValidSignature.selector : bytes4(0xffffffff);
    }

    /// Replaces the session key. The zero address revokes it.
    function setSessionKey(address sessionKey_) external onlyOwner {
        sessionKey = sessionKey_;
        emit SessionKeySet(sessionKey_);
    }

    function withdraw(IERC20 asset, uint256 amount) external onlyOwner {
        asset.safeTransfer(owner(), amount);
    }

    function _checkOwner() internal view override {
        require(msg.sender == owner(), Refused("owner"));
    }

    /// Returns what the venue delivered, as measured. The output comes here first, because a venue could raise the
    /// treasury's balance with tokens that the treasury is owed anyway.
    function _buy(Action memory action, uint256 amountIn) private returns (uint256) {
        uint256 before = IERC20(action.assetOut).balanceOf(address(this));
        IERC20(action.assetIn).forceApprove(action.venue, amountIn);
        ISwapVenue(action.venue).swap(action.assetIn, action.assetOut, amountIn, address(this));
        IERC20(action.assetIn).forceApprove(action.venue, 0);
        return IERC20(action.assetOut).balanceOf(address(this)) - before;
    }

    /// Returns what arrived, which is less than `amount` if the token takes a fee.
    function _payTreasury(IERC20 asset, uint256 amount) private returns (uint256) {
        uint256 before = asset.balanceOf(treasury);
        asset.safeTransfer(treasury, amount);
        return asset.balanceOf(treasury) - before;
    }

    function _approvedAction(uint256 id) private view returns (Action memory) {
        require(msg.sender == sessionKey, Refused("session"));
        Proposal memory p = vault.proposal(id);
        require(p.status == Status.Approved, Refused("approved"));
        require(p.executedIn == 0, Refused("executed"));
        require(block.timestamp < p.action.deadline, Refused("deadline"));
        return p.action;
    }
}
