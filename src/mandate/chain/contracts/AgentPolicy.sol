// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {IERC1271} from "@openzeppelin/contracts/interfaces/IERC1271.sol";
import {IERC20Permit} from "@openzeppelin/contracts/token/ERC20/extensions/IERC20Permit.sol";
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

        // The venue is not trusted to report its output, so the treasury's balance is measured.
        uint256 before = IERC20(assetOut).balanceOf(treasury);
        IERC20(assetIn).forceApprove(venue, amountIn);
        ISwapVenue(venue).swap(assetIn, assetOut, amountIn, treasury);
        IERC20(assetIn).forceApprove(venue, 0);
        uint256 amountOut = IERC20(assetOut).balanceOf(treasury) - before;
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
        (uint256 id, uint256 validAfter, uint256 validBefore, bytes memory signed) =
            abi.decode(signature, (uint256, uint256, uint256, bytes));
        Action memory action = vault.proposal(id).action;
        uint256 amount = spending[id].data;
        if (amount == 0 || block.timestamp >= action.deadline) return 0xffffffff;
        // Some tokens read a nonce's lowest 64 bits as a sequence number that starts at 0.
        bytes32 transfer = keccak256(
            abi.encode(TRANSFER_TYPEHASH, address(this), action.dataSeller, amount, validAfter, validBefore, id << 64)
        );
        bool valid = hash == keccak256(abi.encodePacked(hex"1901", IERC20Permit(action.assetIn).DOMAIN_SEPARATOR(), transfer))
            && ECDSA.recover(hash, signed) == sessionKey;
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

    function _approvedAction(uint256 id) private view returns (Action memory) {
        require(msg.sender == sessionKey, Refused("session"));
        Proposal memory p = vault.proposal(id);
        require(p.status == Status.Approved, Refused("approved"));
        require(p.executedIn == 0, Refused("executed"));
        require(block.timestamp < p.action.deadline, Refused("deadline"));
        return p.action;
    }
}
